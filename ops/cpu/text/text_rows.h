#pragma once

#include <algorithm>

#include <headrace/shape_rules.h>

#include "core/fail.h"
#include "ops/shapes/indices.h"

// The row splits of ragged text: row i has the values from splits[i] up to splits[i + 1].
namespace headrace::cpu {

inline DType text_splits_dtype(const Node& node) {
  const auto dtype = node.attr<DType>("Tsplits");
  if (dtype != DType::kInt32 && dtype != DType::kInt64)
    reject("row splits must be int32 or int64, not {}", to_string(dtype));
  return dtype;
}

/// As int64. Throws unless they cut all of the vector `values` into rows.
inline Tensor checked_text_splits(const Tensor& splits, const Tensor& values) {
  require_rank(values.shape(), 1, "the values");
  require_rank(splits.shape(), 1, "the row splits");
  Tensor wide = as_int64(splits);
  const auto places = wide.values<std::int64_t>();
  if (places.empty() || places[0] != 0 || places.back() != values.size() ||
      !std::ranges::is_sorted(places))
    reject("the row splits must rise from 0 to {}, the number of values", values.size());
  return wide;
}

/// From int64 splits, of which there is at least one.
inline Tensor narrowed_text_splits(const Tensor& splits, DType dtype) {
  if (dtype == DType::kInt64) return splits;
  if (!std::in_range<std::int32_t>(splits.values<std::int64_t>().back()))
    reject("there are too many values for row splits of int32");
  return cast(splits, dtype);
}

}  // namespace headrace::cpu
