#include "core/dispatch.h"
#include "ops/cpu/gemm.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/product.h"
#include "ops/nn_shapes.h"

namespace headrace::cpu {
namespace {

/// For integers and complex numbers, which are too rare to pay for Eigen's compile time.
template <class T>
void plain_gemm(std::int64_t m, std::int64_t n, std::int64_t k, MatrixView<T> a, MatrixView<T> b,
                T* out, std::int64_t out_stride) {
  for (std::int64_t row = 0; row < m; ++row, out += out_stride) {
    std::fill_n(out, n, T(0));
    for (std::int64_t i = 0; i < k; ++i) {
      const T factor = a.at(row, i);
      for (std::int64_t col = 0; col < n; ++col) out[col] += factor * b.at(i, col);
    }
  }
}

/// The output is cut into tiles by its shape alone, so the threads do not change the rounding.
template <class T>
void multiply(const KernelContext& context, MatrixView<T> a, MatrixView<T> b, std::int64_t k,
              const Shape& shape, T* out, const Epilogue& epilogue) {
  // Large enough that packing a tile's operands is a few percent of its work.
  constexpr std::int64_t kTileRows = 256;
  constexpr std::int64_t kTileCols = 192;
  const std::int64_t m = shape[0];
  const std::int64_t n = shape[1];
  const std::int64_t col_tiles = ceil_div(n, kTileCols);

  const auto multiply_tiles = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t tile = begin; tile < end; ++tile) {
      const std::int64_t row = tile / col_tiles * kTileRows;
      const std::int64_t col = tile % col_tiles * kTileCols;
      const std::int64_t rows = std::min(kTileRows, m - row);
      const std::int64_t cols = std::min(kTileCols, n - col);
      if constexpr (std::is_floating_point_v<T>) {
        gemm(rows, cols, k, a.from(row, 0), b.from(0, col), out + row * n + col, n);
      } else {
        plain_gemm(rows, cols, k, a.from(row, 0), b.from(0, col), out + row * n + col, n);
      }
      epilogue.finish_tile(row * n + col, rows, cols, n);
    }
  };
  // With few rows, reading b takes longer than the arithmetic.
  const double ns_per_weight = std::max(
      kNsPerMultiplyAdd * static_cast<double>(std::min(m, kTileRows)), kNsPerByte * sizeof(T));
  const double ns_per_column =
      ns_per_weight * static_cast<double>(k) +
      epilogue.ns_per_element * static_cast<double>(std::min(m, kTileRows));
  context.parallel_for(ceil_div(m, kTileRows) * col_tiles,
                       ns_per_column * static_cast<double>(std::min(n, kTileCols)), multiply_tiles);
}

Kernel make_matmul(const KernelSetup& setup) {
  return [compute = matmul_product(setup.node), transpose_a = setup.node.attr<bool>("transpose_a"),
          transpose_b = setup.node.attr<bool>("transpose_b")](KernelContext& context) {
    const DType dtype = context.input(0).dtype();
    const Tensor a = cast(context.input(0), widened(dtype));
    const Tensor b = cast(context.input(1), widened(dtype));
    Tensor product(a.dtype(), matmul_shape(a.shape(), transpose_a, b.shape(), transpose_b));
    compute(context, a, b, product.mutable_data(), {});
    context.set_output(0, cast(product, dtype));
  };
}

}  // namespace

Product matmul_product(const Node& node) {
  return
      [transpose_a = node.attr<bool>("transpose_a"), transpose_b = node.attr<bool>("transpose_b")](
          const KernelContext& context, const Tensor& a, const Tensor& b, void* out,
          const Epilogue& epilogue) {
        const Shape shape = {a.shape()[transpose_a ? 1 : 0], b.shape()[transpose_b ? 0 : 1]};
        dispatch(kNumbers, a.dtype(), [&]<class T>() {
          multiply<T>(context, {a.values<T>().data(), a.shape()[1], transpose_a},
                      {b.values<T>().data(), b.shape()[1], transpose_b},
                      a.shape()[transpose_a ? 0 : 1], shape, static_cast<T*>(out), epilogue);
        });
      };
}

void add_matmul_kernel(Device& device) { device.add("MatMul", make_matmul); }

}  // namespace headrace::cpu
