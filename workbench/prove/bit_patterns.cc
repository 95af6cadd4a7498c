#include "core/elements.h"
#include "workbench/check/behavior.h"
#include "workbench/prove/proofs.h"

namespace headrace::workbench {
namespace {

int bits_of(DType dtype) {
  return dtype == DType::kBool ? 1 : 8 * static_cast<int>(size_of(dtype));
}

/// Each input takes its own bits of a counter.
void fill_patterns(std::vector<Tensor>& inputs, std::uint64_t start) {
  int shift = 0;
  for (Tensor& input : inputs) {
    const std::uint64_t mask = (std::uint64_t{1} << bits_of(input.dtype())) - 1;
    const auto fill = [&]<class Bits>(Bits* bits) {
      for (std::int64_t i = 0, count = input.size(); i < count; ++i)
        bits[i] = static_cast<Bits>((start + i) >> shift & mask);
    };
    const std::size_t size = size_of(input.dtype());
    if (size == 1) fill(static_cast<std::uint8_t*>(input.mutable_data()));
    if (size == 2) fill(static_cast<std::uint16_t*>(input.mutable_data()));
    if (size == 4) fill(static_cast<std::uint32_t*>(input.mutable_data()));
    shift += bits_of(input.dtype());
  }
}

Tensor element_of(const Tensor& tensor, std::int64_t index) {
  return Tensor::view(tensor.dtype(), {1}, element_at(tensor.data(), tensor.dtype(), index))
      .owned();
}

}  // namespace

int input_bits(const Subject& instance) {
  int bits = 0;
  for (const auto& feed : instance.feeds) bits += bits_of(feed.second.dtype());
  return bits;
}

Attempt try_every_bit_pattern(const Subject& instance, const std::string& passes, double seconds,
                              const Progress& progress) {
  const Stopwatch stopwatch;
  const Callable before = Session(instance.module, {"none", 1, 1}).prepare(instance.signature());
  const Callable after = Session(instance.module, {passes, 1, 1}).prepare(instance.signature());
  const std::uint64_t total = std::uint64_t{1} << input_bits(instance);
  const std::uint64_t chunk = std::min<std::uint64_t>(total, 1 << 14);  // stays in cache
  std::vector<Tensor> inputs;
  for (const auto& feed : instance.feeds)
    inputs.emplace_back(feed.second.dtype(), Shape{static_cast<std::int64_t>(chunk)});
  std::vector<Tensor> wanted;
  std::vector<Tensor> got;
  const std::uint64_t chunks = total / chunk;
  for (std::uint64_t done = 0; done < chunks; ++done) {
    if (done % 256 == 255) {
      const double share = static_cast<double>(done) / static_cast<double>(chunks);
      progress(share);
      if (stopwatch.seconds() > seconds * std::min(1.0, 2 * share)) return {};
    }
    // An odd stride visits each chunk once, and the first few are a fair sample of their cost.
    fill_patterns(inputs, done * 40'503 % chunks * chunk);
    if (!succeeds([&] {
          before.run(inputs, wanted);
          after.run(inputs, got);
        }))
      return {};
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const std::optional<std::int64_t> index = first_other_element(wanted[i], got[i]);
      if (!index) continue;
      Feeds suspect;
      for (std::size_t input = 0; const auto& feed : instance.feeds)
        suspect[feed.first] = element_of(inputs[input++], *index);
      return {false, suspect};
    }
  }
  return {true};
}

}  // namespace headrace::workbench
