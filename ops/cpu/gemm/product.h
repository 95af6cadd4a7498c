#pragma once

#include <headrace/kernel.h>

#include "ops/cpu/base/flushed_subnormals.h"

namespace headrace::cpu {

enum class Rectifier : std::uint8_t { kNone, kRelu, kRelu6 };

/// The commonest work on a product, which is done in this order while it is still in registers.
struct Finish {
  const void* bias = nullptr;    // one for each element of the last axis
  const void* addend = nullptr;  // of the output's shape
  Rectifier rectifier = Rectifier::kNone;
};

/// Some rows and columns of an output whose rows have `width` elements.
struct OutputTile {
  std::int64_t first;  // the index of its first element
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t width;
};

/// Work on each tile of a float product, on the thread that has just computed it.
struct Epilogue {
  Finish finish = {};
  std::function<void(const OutputTile&)> apply = {};
  double ns_per_element = 0;
  bool flushes_subnormals = false;  // in the product too
};

/// Fills `out` with the product of two tensors of one dtype, which is not a 16-bit float. Their
/// shapes must fit, and images have their channels last. It keeps the second tensor packed if that
/// stays the same from call to call, and is no borrowed view.
using Product = std::function<void(const KernelContext&, const Tensor&, const Tensor&, void* out,
                                   const Epilogue&)>;

/// `product` with the freedom to flush subnormals, if a pass has given that to its node.
Product with_float_mode_of(const Node& node, Product product);

/// For MatMul and BatchMatMul. Adjoints are not conjugated.
Product matmul_product(const Node& node);
/// For Conv2D and DepthwiseConv2dNative.
Product conv2d_product(const Node& node);

}  // namespace headrace::cpu
