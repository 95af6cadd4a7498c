#include <cstring>

#include <farmhash.h>
#include <highwayhash/sip_hash.h>

#include <headrace/shape_rules.h>

#include "core/dispatch.h"
#include "core/murmur_hash.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/data/map_strings.h"
#include "ops/data/number_text.h"
#include "ops/shapes/indices.h"

// The kernels that put values in buckets: by their size, or by a hash.
namespace headrace::cpu {
namespace {

/// As TensorFlow does, it compares an integer as a float32, and a NaN is past every boundary.
template <class T>
std::int32_t bucket_among(std::span<const float> boundaries, T value) {
  using Compared = std::common_type_t<T, float>;
  const auto is_below = [&](float boundary) { return static_cast<Compared>(value) < boundary; };
  constexpr std::size_t kMostCounted = 64;  // up to here, counting beats a search's mispredictions
  if (boundaries.size() <= kMostCounted)
    return static_cast<std::int32_t>(std::ranges::count_if(boundaries, std::not_fn(is_below)));
  return static_cast<std::int32_t>(std::ranges::partition_point(boundaries, std::not_fn(is_below)) -
                                   boundaries.begin());
}

Kernel make_bucketize(const KernelSetup& setup) {
  const auto boundaries = setup.node.list_attr<float>("boundaries");
  if (!std::ranges::is_sorted(boundaries)) reject("the boundaries must be sorted");
  constexpr auto kTypes = kFloats | TypeList<std::int32_t, std::int64_t>();
  return dispatch(kTypes, setup.node.inputs[0].dtype(), [&]<class T>() -> Kernel {
    return [boundaries](KernelContext& context) {
      const auto values = context.input(0).values<T>();
      const auto buckets = context.allocate_output(0, DType::kInt32, context.input(0).shape())
                               .template mutable_values<std::int32_t>();
      context.parallel_for(std::ssize(values), 8, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i)
          buckets[i] = bucket_among<T>(boundaries, values[i]);
      });
    };
  });
}

std::uint64_t farm_fingerprint(std::string_view bytes) {
  return util::Fingerprint64(bytes.data(), bytes.size());
}

template <class Hash>
Kernel hash_bucket_kernel(const Node& node, Hash hash) {
  const auto buckets = node.attr<std::int64_t>("num_buckets");
  if (buckets < 1) reject("num_buckets is {}, but must be positive", buckets);
  return [buckets, hash](KernelContext& context) {
    map_strings<std::int64_t>(context, 15, [&](std::string_view text) {
      return static_cast<std::int64_t>(hash(text) % buckets);
    });
  };
}

Kernel make_keyed_hash_bucket(const KernelSetup& setup) {
  const auto key = setup.node.list_attr<std::int64_t>("key");
  if (key.size() != 2) reject("the key must have 2 numbers, not {}", key.size());
  return hash_bucket_kernel(setup.node, [low = key[0], high = key[1]](std::string_view text) {
    using Word = highwayhash::HH_U64;
    return highwayhash::SipHash({static_cast<Word>(low), static_cast<Word>(high)}, text.data(),
                                text.size());
  });
}

/// Several strings have the fingerprint of their fingerprints.
std::uint64_t fingerprint_of_strings(std::span<const std::string> strings) {
  if (strings.size() == 1) return farm_fingerprint(strings[0]);
  std::vector<std::uint64_t> each(strings.size());
  std::ranges::transform(strings, each.begin(), farm_fingerprint);
  return farm_fingerprint({reinterpret_cast<const char*>(each.data()), each.size() * 8});
}

void fingerprint_rows(KernelContext& context) {
  const Tensor& data = context.input(0);
  require_least_rank(data.shape(), 1, "the data");
  require_rank(context.input(1).shape(), 0, "the method");
  if (const auto& method = context.input(1).item<std::string>(); method != "farmhash64")
    reject("the method is {}, but must be farmhash64", excerpt(method));
  if (is_handle(data.dtype())) fail_unsupported(data.dtype());
  const std::int64_t rows = data.shape()[0];
  const auto output =
      context.allocate_output(0, DType::kUInt8, {rows, 8}).mutable_values<std::uint8_t>();
  if (rows == 0) return;
  const std::int64_t width = data.size() / rows;
  const std::size_t bytes = data.byte_size() / rows;
  context.parallel_for(
      rows, 15.0 + static_cast<double>(bytes), [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t row = begin; row < end; ++row) {
          const std::uint64_t hash =
              data.dtype() == DType::kString
                  ? fingerprint_of_strings(data.values<std::string>().subspan(row * width, width))
                  : farm_fingerprint({static_cast<const char*>(data.data()) + row * bytes, bytes});
          std::memcpy(&output[8 * row], &hash, sizeof hash);
        }
      });
}

}  // namespace

void add_bucket_kernels(Device& device) {
  device.add("Bucketize", make_bucketize);
  device.add("StringToHashBucket",
             [](const KernelSetup& setup) { return hash_bucket_kernel(setup.node, murmur_hash); });
  device.add("StringToHashBucketFast", [](const KernelSetup& setup) {
    return hash_bucket_kernel(setup.node, farm_fingerprint);
  });
  device.add("StringToHashBucketStrong", make_keyed_hash_bucket);
  device.add_simple("Fingerprint", fingerprint_rows);
}

}  // namespace headrace::cpu
