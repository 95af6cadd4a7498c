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

/// Where the matrices of a batch start in each operand. By default there is one.
struct MatrixBatch {
  std::pair<std::int64_t, std::int64_t> offsets(std::int64_t index) const {
    std::pair<std::int64_t, std::int64_t> result;
    for (int axis = dims.size() - 1; axis >= 0; index /= dims[axis--]) {
      result.first += index % dims[axis] * a_strides[axis];
      result.second += index % dims[axis] * b_strides[axis];
    }
    return result;
  }

  Shape dims;
  Dims a_strides;
  Dims b_strides;
};

/// The output is cut into tiles by its shape alone, so the threads do not change the rounding.
template <class T>
void multiply(const KernelContext& context, MatrixView<T> a, MatrixView<T> b, std::int64_t k,
              const Shape& shape, T* out, const Epilogue& epilogue, const MatrixBatch& batch = {}) {
  // Large enough that packing a tile's operands is a few percent of its work.
  constexpr std::int64_t kTileRows = 256;
  constexpr std::int64_t kTileCols = 192;
  const std::int64_t m = shape[0];
  const std::int64_t n = shape[1];
  const std::int64_t col_tiles = ceil_div(n, kTileCols);
  const std::int64_t tiles = ceil_div(m, kTileRows) * col_tiles;

  const auto multiply_tiles = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t row = task % tiles / col_tiles * kTileRows;
      const std::int64_t col = task % col_tiles * kTileCols;
      const std::int64_t rows = std::min(kTileRows, m - row);
      const std::int64_t cols = std::min(kTileCols, n - col);
      const std::int64_t corner = (task / tiles * m + row) * n + col;
      const auto [a_offset, b_offset] = batch.offsets(task / tiles);
      MatrixView<T> left = a.from(row, 0);
      MatrixView<T> right = b.from(0, col);
      left.data += a_offset;
      right.data += b_offset;
      if constexpr (std::is_floating_point_v<T>) {
        gemm(rows, cols, k, left, right, out + corner, n);
      } else {
        plain_gemm(rows, cols, k, left, right, out + corner, n);
      }
      epilogue.finish_tile(corner, rows, cols, n);
    }
  };
  // With few rows, reading b takes longer than the arithmetic.
  const double ns_per_weight = std::max(
      kNsPerMultiplyAdd * static_cast<double>(std::min(m, kTileRows)), kNsPerByte * sizeof(T));
  const double ns_per_column =
      ns_per_weight * static_cast<double>(k) +
      epilogue.ns_per_element * static_cast<double>(std::min(m, kTileRows));
  context.parallel_for(batch.dims.num_elements() * tiles,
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

/// An operand in the dtype of the arithmetic, and conjugated if it is an adjoint.
Tensor batch_operand(const Tensor& input, DType dtype, bool is_adjoint) {
  Tensor operand = cast(input, widened(dtype));
  if (is_adjoint && contains(kComplexes, dtype)) {
    dispatch(kComplexes, dtype, [&]<class T>() {
      for (T& value : operand.mutable_values<T>()) value = std::conj(value);
    });
  }
  return operand;
}

Kernel make_batch_matmul(const KernelSetup& setup) {
  return
      [op = BatchMatMul(setup.node), dtype = setup.node.outputs[0].dtype](KernelContext& context) {
        const Shape shape = op.output_shape(context.input(0).shape(), context.input(1).shape());
        const Tensor x = batch_operand(context.input(0), dtype, op.adjoint_x);
        const Tensor y = batch_operand(context.input(1), dtype, op.adjoint_y);
        const MatrixBatch batch{Shape(Dims(std::span(shape.begin(), shape.end() - 2))),
                                BatchMatMul::batch_strides(x.shape(), shape),
                                BatchMatMul::batch_strides(y.shape(), shape)};
        Tensor product(x.dtype(), shape);
        dispatch(kNumbers, x.dtype(), [&]<class T>() {
          multiply<T>(context, {x.values<T>().data(), x.shape().back(), op.adjoint_x},
                      {y.values<T>().data(), y.shape().back(), op.adjoint_y},
                      x.shape()[x.rank() - (op.adjoint_x ? 2 : 1)],
                      {shape[shape.rank() - 2], shape.back()}, product.mutable_values<T>().data(),
                      {}, batch);
        });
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

void add_matmul_kernel(Device& device) {
  device.add("MatMul", make_matmul);
  for (const char* op : kBatchMatMulOps) device.add(op, make_batch_matmul);
}

}  // namespace headrace::cpu
