#pragma once

#include <vector>

#include "ops/runtime/sparse.h"

namespace headrace {

/// Rows of different lengths. Row `i` of a level has the items from `splits[i]` up to
/// `splits[i + 1]` of the next level, and the items of the last are the rows of `values`.
struct Ragged {
  /// Throws unless each level divides the whole of the next.
  void check() const;

  int depth() const { return static_cast<int>(splits.size()); }
  Int64s level(int at) const { return splits[at].values<std::int64_t>(); }
  /// How many rows a level has; at `depth()`, the values.
  std::int64_t rows(int at) const {
    return at < depth() ? splits[at].size() - 1 : values.shape()[0];
  }
  /// The shape of one row of the values.
  Shape item_shape() const { return Shape(std::span(values.shape()).subspan(1)); }

  std::vector<Tensor> splits;  // int64 vectors, outermost first; none for a dense tensor
  Tensor values;
};

/// The splits of rows that all have one length.
Tensor even_splits(std::int64_t rows, std::int64_t length);
/// Throws unless `splits` is a vector that rises from 0 to `count`.
void check_row_splits(const Tensor& splits, std::int64_t count);

/// The variant that stands for a ragged tensor, as in an element of a dataset.
struct PackedRagged final : Object {
  Ragged ragged;
};

Handle pack_ragged(Ragged ragged);
/// Null if the handle is of another kind.
const Ragged* packed_ragged(const Handle& handle);

/// Stacks what a variant tensor holds, which adds a level for each of its axes. It must not be
/// empty.
Ragged unpack_ragged(const Tensor& variants);

/// The memory of a tensor, with that of its strings and of the sparse and ragged tensors that it
/// holds.
std::int64_t bytes_with_contents(const Tensor& tensor);

}  // namespace headrace
