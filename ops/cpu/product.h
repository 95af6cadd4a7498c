#pragma once

#include <headrace/kernel.h>

namespace headrace::cpu {

/// Work on each tile of a product, on the thread that has just computed it.
struct Epilogue {
  /// Is given elements `begin` to `end` of the output, in row-major order.
  std::function<void(std::int64_t begin, std::int64_t end)> apply;
  double ns_per_element = 0;

  /// For a tile that starts at element `first` of an output with rows of `width`.
  void finish_tile(std::int64_t first, std::int64_t rows, std::int64_t cols,
                   std::int64_t width) const {
    if (!apply) return;
    if (cols == width) return apply(first, first + rows * cols);
    for (; rows > 0; --rows, first += width) apply(first, first + cols);
  }
};

/// Fills `out` with the product of two tensors of one dtype, which is not a 16-bit float. Their
/// shapes must fit, and images have their channels last.
using Product = std::function<void(const KernelContext&, const Tensor&, const Tensor&, void* out,
                                   const Epilogue&)>;

Product matmul_product(const Node& node);
Product conv2d_product(const Node& node);

}  // namespace headrace::cpu
