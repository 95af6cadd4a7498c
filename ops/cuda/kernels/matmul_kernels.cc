#include "ops/cuda/kernels/blas.h"
#include "ops/cuda/kernels/strided_copy.h"
#include "ops/cuda/runtime/launch.h"
#include "ops/shapes/nn_shapes.h"

namespace headrace::cuda {
namespace {

using Form = Matrices::Form;

/// One matrix for each of the output's, at even steps. Only an operand that broadcasts along some
/// axes and not along others is copied.
Matrices batched(const Tensor& operand, Form form, const Shape& output) {
  const std::int64_t rows = operand.shape()[operand.rank() - 2];
  const std::int64_t cols = operand.shape().back();
  if (operand.size() == rows * cols) return {operand, form, cols};
  Shape shape = output;
  shape[shape.rank() - 2] = rows;
  shape.back() = cols;
  Dims strides = BatchMatMul::batch_strides(operand.shape(), output);
  strides.push_back(cols);
  strides.push_back(1);
  return {strided_copy(operand, shape, strides), form, cols, rows * cols};
}

Kernel product_kernel(const GpuSetup& setup, Form a_form, Form b_form,
                      std::function<Shape(const Shape&, const Shape&)> output_shape) {
  return [a_form, b_form, output_shape = std::move(output_shape), otherwise = on_the_host(setup),
          allows_tf32 = allows_tf32(setup.node)](KernelContext& context) {
    Gpu& gpu = Gpu::current();
    const Shape& left = context.input(0).shape();
    const Shape shape = output_shape(left, context.input(1).shape());
    ProductSizes sizes{extent(shape, 0, shape.rank() - 2), shape[shape.rank() - 2], shape.back(),
                       left[left.rank() - (a_form == Form::kPlain ? 1 : 2)]};
    Tensor output = gpu.allocate(context.input(0).dtype(), shape);
    if (output.size() == 0 || sizes.k == 0) {
      gpu.zero(Gpu::address(output), output.byte_size());
    } else {
      const Matrices a = batched(context.input(0), a_form, shape);
      const Matrices b = batched(context.input(1), b_form, shape);
      if (!a.tensor.has_value() || !b.tensor.has_value()) return otherwise(context);
      // Against one matrix, a batch is just more rows.
      if (b.stride == 0 && a_form == Form::kPlain) sizes.m *= std::exchange(sizes.count, 1);
      multiply(a, b, sizes, allows_tf32, {output, Form::kPlain, sizes.n, sizes.m * sizes.n});
    }
    context.set_output(0, std::move(output));
  };
}

Kernel make_matmul(const GpuSetup& setup) {
  const bool flips_a = setup.node.attr<bool>("transpose_a");
  const bool flips_b = setup.node.attr<bool>("transpose_b");
  return product_kernel(
      setup, flips_a ? Form::kTransposed : Form::kPlain, flips_b ? Form::kTransposed : Form::kPlain,
      [=](const Shape& a, const Shape& b) { return matmul_shape(a, flips_a, b, flips_b); });
}

Kernel make_batch_matmul(const GpuSetup& setup) {
  const BatchMatMul op(setup.node);
  return product_kernel(setup, op.adjoint_x ? Form::kAdjoint : Form::kPlain,
                        op.adjoint_y ? Form::kAdjoint : Form::kPlain,
                        [op](const Shape& x, const Shape& y) { return op.output_shape(x, y); });
}

}  // namespace

std::string product_obstacle(const Module& module, const Node& node) {
  for (const Value& input : node.inputs) {
    if (input.type().dtype != node.outputs[0].dtype) return "its dtypes differ";
  }
  const std::string obstacle = needs_dtype(kFloats | kHalves | kComplexes)(module, node);
  return obstacle.empty() ? blas_obstacle() : obstacle;
}

void add_matmul_kernels(KernelTable& table) {
  table.add("MatMul", {make_matmul, {}, product_obstacle});
  for (const char* op : kBatchMatMulOps) table.add(op, {make_batch_matmul, {}, product_obstacle});
}

}  // namespace headrace::cuda
