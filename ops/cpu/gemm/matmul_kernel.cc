#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/gemm/gemm.h"
#include "ops/cpu/gemm/weight_cache.h"
#include "ops/runtime/product_marks.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/nn_shapes.h"

namespace headrace::cpu {
namespace {

/// For integers and complex numbers, which are too rare for a kernel of their own.
template <class T>
void multiply_plainly(const KernelContext& context, std::int64_t m, std::int64_t n, std::int64_t k,
                      MatrixView<T> a, MatrixView<T> b, const MatrixBatch& batch, T* out) {
  const auto multiply_rows = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const auto [a_offset, b_offset] = batch.offsets(row / m);
      const MatrixView<T> left{a.data + a_offset, a.stride, a.is_transposed};
      const MatrixView<T> right{b.data + b_offset, b.stride, b.is_transposed};
      T* const sums = out + row * n;
      std::fill_n(sums, n, T(0));
      for (std::int64_t i = 0, own_row = row % m; i < k; ++i) {
        const T factor = left.at(own_row, i);
        for (std::int64_t col = 0; col < n; ++col) sums[col] += factor * right.at(i, col);
      }
    }
  };
  context.parallel_for(batch.dims.num_elements() * m, 0.25 * static_cast<double>(n * k),
                       multiply_rows);
}

class MatrixProduct {
 public:
  MatrixProduct(bool transpose_a, bool transpose_b)
      : transpose_a_(transpose_a), transpose_b_(transpose_b) {}

  void operator()(const KernelContext& context, const Tensor& a, const Tensor& b, void* out,
                  const Epilogue& epilogue) const {
    std::int64_t m = a.shape()[a.rank() - (transpose_a_ ? 1 : 2)];
    const std::int64_t k = a.shape()[a.rank() - (transpose_a_ ? 2 : 1)];
    const std::int64_t n = b.shape()[b.rank() - (transpose_b_ ? 2 : 1)];
    // With one b, the matrices of a are just more rows.
    const bool is_single = extent(b.shape(), 0, b.rank() - 2) == 1 &&
                           (!transpose_a_ || extent(a.shape(), 0, a.rank() - 2) == 1);
    if (is_single) m *= extent(a.shape(), 0, a.rank() - 2);
    const MatrixBatch batch = is_single ? MatrixBatch() : batch_of(a.shape(), b.shape());
    dispatch(kNumbers, a.dtype(), [&]<class T>() {
      if (m == 0 || n == 0) return;  // the other sizes may be huge
      const MatrixView<T> left{a.values<T>().data(), a.shape().back(), transpose_a_};
      const MatrixView<T> right{b.values<T>().data(), b.shape().back(), transpose_b_};
      if constexpr (std::is_floating_point_v<T>) {
        const auto kept = is_single ? cache_->find(b, {k, n, 1, transpose_b_}) : nullptr;
        multiply<T>(context,
                    {m, n, k, LeftMatrix<T>(left), right, static_cast<T*>(out),
                     kept ? kept->packed.values<T>().data() : nullptr, &batch},
                    epilogue);
      } else {
        multiply_plainly(context, m, n, k, left, right, batch, static_cast<T*>(out));
      }
    });
  }

 private:
  static MatrixBatch batch_of(const Shape& a, const Shape& b) {
    const auto leading = [](const Shape& shape) {
      return Shape(Dims(std::span(shape.begin(), shape.end() - 2)));
    };
    const Shape& longer = a.rank() > b.rank() ? a : b;
    return {broadcast_shape(leading(a), leading(b)), BatchMatMul::batch_strides(a, longer),
            BatchMatMul::batch_strides(b, longer)};
  }

  bool transpose_a_;
  bool transpose_b_;
  std::shared_ptr<WeightCache> cache_ = std::make_shared<WeightCache>();
};

Kernel make_matmul(const KernelSetup& setup) {
  return [compute = matmul_product(setup.node), transpose_a = setup.node.attr<bool>("transpose_a"),
          transpose_b = setup.node.attr<bool>("transpose_b")](KernelContext& context) {
    const Tensor& a = context.input(0);
    const Tensor& b = context.input(1);
    const Shape shape = matmul_shape(a.shape(), transpose_a, b.shape(), transpose_b);
    if (!is_half(a.dtype()))
      return compute(context, a, b, context.allocate_output(0, a.dtype(), shape).mutable_data(),
                     {});
    Tensor product(DType::kFloat32, shape);
    compute(context, cast(a, DType::kFloat32), cast(b, DType::kFloat32), product.mutable_data(),
            {});
    context.set_output(0, cast(product, a.dtype()));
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
  return [compute = matmul_product(setup.node), op = BatchMatMul(setup.node),
          dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    Tensor product(widened(dtype),
                   op.output_shape(context.input(0).shape(), context.input(1).shape()));
    compute(context, batch_operand(context.input(0), dtype, op.adjoint_x),
            batch_operand(context.input(1), dtype, op.adjoint_y), product.mutable_data(), {});
    context.set_output(0, cast(product, dtype));
  };
}

}  // namespace

Product with_float_mode_of(const Node& node, Product product) {
  if (!flushes_subnormals(node)) return product;
  return [product = std::move(product)](const KernelContext& context, const Tensor& a,
                                        const Tensor& b, void* out, Epilogue epilogue) {
    epilogue.flushes_subnormals = true;
    product(context, a, b, out, epilogue);
  };
}

Product matmul_product(const Node& node) {
  const bool is_batched = is_batch_matmul(node);
  return with_float_mode_of(node,
                            MatrixProduct(node.attr<bool>(is_batched ? "adj_x" : "transpose_a"),
                                          node.attr<bool>(is_batched ? "adj_y" : "transpose_b")));
}

void add_matmul_kernel(Device& device) {
  device.add("MatMul", make_matmul);
  for (const char* op : kBatchMatMulOps) device.add(op, make_batch_matmul);
}

}  // namespace headrace::cpu
