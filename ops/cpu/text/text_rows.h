#pragma once

#include <headrace/shape_rules.h>

#include "core/fail.h"
#include "ops/runtime/ragged.h"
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
  Tensor wide = as_int64(splits);
  check_row_splits(wide, values.size());
  return wide;
}

}  // namespace headrace::cpu
