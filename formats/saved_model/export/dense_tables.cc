#include "formats/saved_model/export/dense_tables.h"

#include <bit>

#include "core/elements.h"
#include "core/murmur_hash.h"

namespace headrace {
namespace {

std::uint64_t bucket_hash(const Tensor& keys, std::int64_t row) {
  const auto hash_at = [&](std::int64_t index) -> std::uint64_t {
    if (keys.dtype() == DType::kString) return murmur_hash(keys.values<std::string>()[index]);
    return keys.dtype() == DType::kInt32 ? keys.values<std::int32_t>()[index]
                                         : keys.values<std::int64_t>()[index];
  };
  const std::int64_t width = keys.shape()[1];
  if (width == 1) return hash_at(row);
  constexpr std::uint64_t kMixer = 0x9e3779b97f4a7800;
  std::uint64_t hash = 0;
  for (std::int64_t i = 0; i < width; ++i)
    hash ^= hash_at(row * width + i) + kMixer + (hash << 10) + (hash >> 4);
  return hash;
}

void copy_matrix_row(const Tensor& from, std::int64_t from_row, Tensor& to, std::int64_t to_row) {
  const DType dtype = to.dtype();
  const std::int64_t width = to.shape()[1];
  copy_elements(dtype, element_at(from.data(), dtype, from_row * width),
                element_at(to.mutable_data(), dtype, to_row * width), width);
}

}  // namespace

SavedState::Table in_tensorflow_buckets(const SavedState::Table& entries, const Tensor& empty_key) {
  const auto& [keys, values] = entries;
  const std::int64_t count = keys.shape()[0];
  constexpr std::uint64_t kFewestBuckets = 4;
  const auto buckets = static_cast<std::int64_t>(
      std::bit_ceil(std::max(kFewestBuckets, 2 * static_cast<std::uint64_t>(count))));
  SavedState::Table table{Tensor(keys.dtype(), {buckets, keys.shape()[1]}),
                          Tensor::zeros(values.dtype(), {buckets, values.shape()[1]})};
  for (std::int64_t i = 0; i < buckets; ++i) copy_matrix_row(empty_key, 0, table.keys, i);
  std::vector<bool> is_taken(buckets);
  for (std::int64_t row = 0; row < count; ++row) {
    auto bucket = static_cast<std::int64_t>(bucket_hash(keys, row) % buckets);
    for (std::int64_t step = 1; is_taken[bucket]; ++step) bucket = (bucket + step) % buckets;
    is_taken[bucket] = true;
    copy_matrix_row(keys, row, table.keys, bucket);
    copy_matrix_row(values, row, table.values, bucket);
  }
  return table;
}

}  // namespace headrace
