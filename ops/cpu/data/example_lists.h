#pragma once

#include "ops/cpu/base/pooled_vector.h"
#include "ops/cpu/data/example_features.h"
#include "ops/cpu/data/example_wire.h"
#include "ops/runtime/sparse.h"

// Lists of values are measured where they lie in their records, and then read into the outputs.
namespace headrace::cpu {

/// By the number of its field in Feature, less one.
inline constexpr std::array kFeatureDTypes = {DType::kString, DType::kFloat32, DType::kInt64};

struct ValueList {
  std::string_view bytes;
  std::int64_t count = 0;
};
using ValueLists = PooledVector<ValueList>;

[[noreturn]] void reject_feature_kind(std::uint64_t tag, DType wanted);
[[noreturn]] void reject_value_count(const FeatureSpec& spec, std::int64_t count);

/// The list in a serialized Feature that is not empty.
inline std::string_view list_in(const FeatureSpec& spec, std::string_view feature) {
  wire::Reader reader(feature);
  if (const std::uint64_t tag = reader.varint(); tag != spec.tag)
    reject_feature_kind(tag, spec.dtype);
  return reader.delimited();
}

/// Returns how many values a list has, and writes those that there is `room` for, from `first` on.
inline std::int64_t read_values(DType dtype, std::string_view list, void* values,
                                std::int64_t first, std::int64_t room) {
  const auto read = [&]<class T>(T* typed) {
    return wire::read_list(wire::Reader(list), typed + first, room);
  };
  if (dtype == DType::kFloat32) return read(static_cast<float*>(values));
  if (dtype == DType::kInt64) return read(static_cast<std::int64_t*>(values));
  return read(static_cast<std::string*>(values));
}

inline ValueList measure_list(const FeatureSpec& spec, std::string_view feature) {
  if (feature.empty()) return {};
  const std::string_view list = list_in(spec, feature);
  return {list, read_values(spec.dtype, list, nullptr, 0, 0)};
}

std::int64_t longest_list(std::span<const ValueList> lists);
Tensor splits_of(std::span<const ValueList> lists);

/// All their values, as a vector. Returns their number.
std::int64_t output_list_values(KernelContext& context, int port, DType dtype,
                                std::span<const ValueList> lists);
void output_splits(KernelContext& context, const FeatureSpec& spec, int part, Tensor splits);
/// `splits` divides the lists into groups. An index names the group, the list in it and the value
/// in that, of which the last `rank` are kept.
void output_sparse_feature(KernelContext& context, const FeatureSpec& spec,
                           std::span<const ValueList> lists, Int64s splits, int rank);

}  // namespace headrace::cpu
