#pragma once

#include <optional>

#include "ops/math/einsum.h"
#include "ops/runtime/borrowed_kernel.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/extents.h"

namespace headrace {

/// The sizes of the diagonal of an array of this shape, and the steps along it.
inline std::pair<Shape, Dims> diagonal_view(const Shape& shape, const Dims& diagonal) {
  const Dims strides = row_major_strides(shape);
  Shape dims(Dims::filled(std::ranges::max(diagonal) + 1, 0));
  Dims steps = dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    dims[diagonal[axis]] = shape[axis];
    steps[diagonal[axis]] += strides[axis];
  }
  return {dims, steps};
}

/// Takes the steps of an Einsum's plan by the kernels that a device has for other ops.
class EinsumEvaluator {
 public:
  /// The dense tensor whose axes take these steps through `from`. No value if the device cannot.
  using StridedCopy = Tensor (*)(const KernelContext&, const Tensor& from, const Shape&,
                                 const Dims& strides);

  EinsumEvaluator(const KernelFactory& make, const KernelSetup& setup, StridedCopy copy)
      : einsum_(setup.node),
        copy_(copy),
        sum_(make, setup, "Sum", {setup.node.outputs[0].dtype, DType::kInt64}),
        transpose_(make, setup, "Transpose", {setup.node.outputs[0].dtype, DType::kInt64}) {
    const std::vector<Shape> shapes = einsum_operand_shapes(setup.node);
    if (std::ranges::all_of(shapes, &Shape::has_rank)) plan_ = einsum_.plan(shapes);
    if (shapes.size() == 1) return;
    const DType dtype = setup.node.outputs[0].dtype;
    multiply_.emplace(make, setup, "Mul", std::vector{dtype, dtype});
    products_.reserve(8);
    for (const bool flips_a : {false, true}) {
      for (const bool flips_b : {false, true}) {
        products_.emplace_back(make, setup, "MatMul", std::vector{dtype, dtype},
                               Attrs{{"transpose_a", flips_a}, {"transpose_b", flips_b}});
        products_.emplace_back(make, setup, "BatchMatMulV2", std::vector{dtype, dtype},
                               Attrs{{"adj_x", flips_a}, {"adj_y", flips_b}});
      }
    }
  }

  struct Result {
    Tensor values;  // without the output's repeated labels; no value if a copy had none
    Shape shape;    // of the output
    Dims diagonal;  // as in the plan
  };

  Result operator()(const KernelContext& context) const {
    const std::array<Shape, 2> both = {context.input(0).shape(),
                                       context.input(context.input_count() - 1).shape()};
    const auto shapes = std::span(both).first(context.input_count());
    const Shape shape = einsum_.output_shape(shapes);
    return plan_ ? evaluate(context, *plan_, shape)
                 : evaluate(context, einsum_.plan(shapes), shape);
  }

 private:
  static Shape leading_axes(const Shape& shape, int count) {
    return Shape(std::span(shape).first(count));
  }
  static Tensor axis_list(const Dims& axes) {
    return Tensor::view(DType::kInt64, {axes.size()}, axes.begin());
  }

  Result evaluate(const KernelContext& context, const EinsumPlan& plan, const Shape& shape) const {
    std::array<Tensor, 2> factors;
    for (std::size_t side = 0; side < plan.operands.size(); ++side) {
      factors[side] = factor(context, plan.operands[side]);
      if (!factors[side].has_value()) return {};
    }
    const Tensor result = plan.operands.size() == 2 ? product(context, plan, factors) : factors[0];
    return {permuted(context, result, plan.permutation), shape, plan.diagonal};
  }

  /// Copies nothing where only axes of size 1 move.
  Tensor permuted(const KernelContext& context, const Tensor& input,
                  const Dims& permutation) const {
    if (permutation.empty()) return input;
    Dims moved;
    for (const std::int64_t axis : permutation) {
      if (input.shape()[axis] != 1) moved.push_back(axis);
    }
    return std::ranges::is_sorted(moved)
               ? input.reshaped(transposed_shape(input.shape(), permutation))
               : transpose_(context, input, axis_list(permutation));
  }

  Tensor factor(const KernelContext& context, const EinsumPlan::Operand& operand) const {
    Tensor value = context.input(operand.input);
    if (!operand.diagonal.empty()) {
      const auto [dims, steps] = diagonal_view(value.shape(), operand.diagonal);
      value = copy_(context, value, dims, steps);
      if (!value.has_value()) return value;
    }
    if (!operand.summed_axes.empty()) value = sum_(context, value, axis_list(operand.summed_axes));
    return permuted(context, value, operand.permutation);
  }

  Tensor product(const KernelContext& context, const EinsumPlan& plan,
                 std::array<Tensor, 2> factors) const {
    Dims free;
    for (const int side : {0, 1}) {
      const Shape shape = factors[side].shape();
      const auto [begin, end] = plan.free_axes(side, shape.rank());
      for (int axis = begin; axis < end; ++axis) free.push_back(shape[axis]);
      const int first_column = plan.batch_rank + plan.operands[side].row_rank;
      Shape matrices = leading_axes(shape, plan.batch_rank);
      matrices.push_back(extent(shape, plan.batch_rank, first_column));
      matrices.push_back(extent(shape, first_column, shape.rank()));
      factors[side] = factors[side].reshaped(matrices);
    }
    const int kind = (plan.operands[0].is_flipped ? 4 : 0) + (plan.operands[1].is_flipped ? 2 : 0) +
                     (plan.batch_rank > 0 ? 1 : 0);
    const Tensor matrices =
        (plan.contracted_rank == 0 ? *multiply_ : products_[kind])(context, factors[0], factors[1]);
    Shape shape = leading_axes(matrices.shape(), plan.batch_rank);
    for (const std::int64_t dim : free) shape.push_back(dim);
    return matrices.reshaped(shape);
  }

  Einsum einsum_;
  std::optional<EinsumPlan> plan_;  // where the ranks are known
  StridedCopy copy_;
  BorrowedKernel sum_;
  BorrowedKernel transpose_;
  std::optional<BorrowedKernel> multiply_;  // this and the products, for two inputs
  std::vector<BorrowedKernel> products_;
};

}  // namespace headrace
