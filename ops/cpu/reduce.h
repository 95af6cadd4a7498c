#pragma once

#include <cstdint>

#include <headrace/kernel.h>

namespace headrace::cpu {

enum class Reduction : std::uint8_t { kSum, kProd, kMax, kMin };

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

}  // namespace headrace::cpu
