#pragma once

#include <cstdint>

#include <headrace/kernel.h>

#include "ops/shapes/reductions.h"

namespace headrace::cpu {

/// The loops of one reduction on one dtype. The order in which they combine elements depends only
/// on the sizes, never on the instruction set.
struct Reducer {
  /// Combines `rows` rows of `width` elements, `stride` elements apart, into `accumulators`.
  void (*fold_columns)(void* accumulators, const void* from, std::int64_t stride, std::int64_t rows,
                       std::int64_t width);
  /// Reduces each of `rows` adjacent rows of `length` elements to one element of `to`.
  void (*fold_rows)(void* to, const void* from, std::int64_t rows, std::int64_t length);
  Tensor identity;
};

/// For a 16-bit float, the reducer of floats. Throws if there is none.
Reducer make_reducer(Reduction reduction, DType dtype);

/// Reduces the axes in `mask`, giving the same bits on any number of threads. The result has the
/// reducer's dtype, and any shape with the right number of elements.
Tensor reduce(const KernelContext& context, const Reducer& reducer, const Tensor& input,
              std::uint64_t mask);

/// Elements of a reducer's dtype, which lie in memory or are computed a tile at a time.
struct Elements {
  Shape shape;
  const void* data = nullptr;
  /// Writes `count` elements from `first` on, in row-major order. Any thread may call it.
  std::function<void(std::int64_t first, std::int64_t count, void* tile)> compute = {};
  double ns_each = 0;
};

/// As above, with the same bits. The elements must not be empty.
Tensor reduce(const KernelContext& context, const Reducer& reducer, const Elements& input,
              std::uint64_t mask);

/// On this thread, reduces each of `rows` adjacent rows as `reduce` would.
void reduce_rows(const Reducer& reducer, void* to, const void* from, std::int64_t rows,
                 std::int64_t length);

}  // namespace headrace::cpu
