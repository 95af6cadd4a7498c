#include "ops/cuda/codegen/kernel_source.h"

#include <bit>
#include <utility>

#include <fmt/ranges.h>

#include "ops/cuda/codegen/compiler.h"

namespace headrace::cuda {

bool KernelCall::can_be_launched() const {
  constexpr std::size_t kMostParameterBytes = 4096;  // what all cards take
  std::size_t bytes = 0;
  for (const Argument& argument : arguments) {
    const Tensor* scalar = std::get_if<Tensor>(&argument);
    const std::size_t size = scalar ? scalar->byte_size() : sizeof(void*);
    bytes = (bytes + size - 1) / size * size + size;  // each is aligned to its size
  }
  return bytes <= kMostParameterBytes && std::in_range<std::int32_t>(blocks);
}

// 32-bit division is several times faster. The margin is for threads past the end.
KernelSource::KernelSource(std::string name, std::int64_t blocks, std::int64_t largest)
    : call_{std::move(name), {}, blocks, {}}, is_wide_(largest >= std::int64_t{1} << 30) {}

std::string KernelSource::parameter(std::string_view type, KernelCall::Argument argument) {
  types_.emplace_back(type);
  call_.arguments.push_back(std::move(argument));
  return fmt::format("p{}", types_.size() - 1);
}

std::string KernelSource::pointer(int value, DType dtype) {
  const std::string type = fmt::format("{}*", device_type(dtype));
  const auto [known, is_new] = pointers_.try_emplace(value, Pointer{types_.size(), phases_});
  if (is_new) return parameter(type + " __restrict__", KernelCall::Address{value});
  // Other threads may have written there, and `__restrict__` would let a load pass a barrier.
  if (known->second.first_phase != phases_) types_[known->second.parameter] = type;
  return fmt::format("p{}", known->second.parameter);
}

std::string KernelSource::scalar(const Tensor& value) {
  return parameter(device_type(value.dtype()), value);
}

std::string KernelSource::index(std::int64_t number) {
  return parameter("Index",
                   cast(Tensor::scalar(number), is_wide_ ? DType::kUInt64 : DType::kUInt32));
}

std::string KernelSource::offset(std::int64_t number) {
  return parameter("Offset",
                   cast(Tensor::scalar(number), is_wide_ ? DType::kInt64 : DType::kInt32));
}

std::string KernelSource::flag(const char* message, const std::string& label) {
  std::string& name = flags_[{message, label}];
  if (name.empty()) name = parameter("int*", KernelCall::Flag{message, label});
  return name;
}

std::string KernelSource::quotient(std::string_view dividend, std::int64_t divisor) {
  if (is_wide_) return fmt::format("({} / {})", dividend, index(divisor));
  // Granlund and Montgomery's multiplication. The sum cannot overflow for a dividend below 2^31.
  const int shift = std::bit_width(static_cast<std::uint64_t>(divisor - 1));
  const std::string multiplier =
      index((((std::int64_t{1} << shift) - divisor) << 32) / divisor + 1);
  return fmt::format("((__umulhi({0}, {1}) + {0}) >> {2})", dividend, multiplier, index(shift));
}

bool KernelSource::takes_another_phase() const {
  constexpr std::int64_t kMostBlocks = 2048;  // each of which counts itself, in one place
  constexpr std::size_t kMostParameters = 64;
  return call_.blocks <= kMostBlocks && types_.size() <= kMostParameters;
}

void KernelSource::add_phase(const std::string& statements) {
  if (phases_ == 1 && call_.blocks > 1) {
    body_ +=
        fmt::format("if (!is_last_block({})) return;\n", parameter("u32*", KernelCall::Arrivals{}));
  } else if (phases_ > 0) {
    body_ += "__syncthreads();\n";
  }
  body_ += fmt::format("{{\nconst Index block = {};\n{}}}\n", phases_++ == 0 ? "blockIdx.x" : "0",
                       statements);
}

KernelCall KernelSource::finish() && {
  // Left to itself, the assembler aims at eight, and saves registers by making loads take turns.
  constexpr int kResidentBlocks = 4;
  std::vector<std::string> declarations;
  declarations.reserve(types_.size());
  for (const std::string& type : types_)
    declarations.push_back(fmt::format("{} p{}", type, declarations.size()));
  call_.source = fmt::format(
      "{0}{1}typedef u{2} Index;\ntypedef i{2} Offset;\n{3}"
      "extern \"C\" __global__ void __launch_bounds__(kBlockThreads, {7}) {4}({5}) {{\n{6}}}\n",
      device_source("arithmetic"), device_source("reduction"), is_wide_ ? 64 : 32, formulas_.text(),
      call_.name, fmt::join(declarations, ", "), body_, kResidentBlocks);
  return std::move(call_);
}

}  // namespace headrace::cuda
