#include <optional>

#include <headrace/ops.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/transpose.h"
#include "ops/math/einsum.h"
#include "ops/runtime/kernel_call.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cpu {
namespace {

/// The kernel of another op, which takes a tensor of the node's dtype and a second one.
class BorrowedKernel {
 public:
  BorrowedKernel(const Device& device, const KernelSetup& setup, const std::string& op,
                 DType second, Attrs attrs = {}) {
    const Type type = {setup.node.outputs[0].dtype};
    const Node source{.op = "Placeholder",
                      .def = &op_registry().find("Placeholder"),
                      .outputs = {type, {second}}};
    const OpDef& def = op_registry().find(op);
    attrs.emplace("T", type.dtype);
    attrs.insert(def.defaults.begin(), def.defaults.end());
    const Node node{.name = setup.node.name,
                    .op = op,
                    .def = &def,
                    .inputs = {source.output(0), source.output(1)},
                    .outputs = {type},
                    .attrs = std::move(attrs)};
    kernel_ = device.make_kernel({node, setup.resources, setup.functions});
  }

  Tensor operator()(const KernelContext& context, const Tensor& a, const Tensor& b) const {
    static constexpr std::array kInputs = {0, 1};
    std::array<Slot, 3> slots;
    slots[0].value = &a;
    slots[1].value = &b;
    KernelContext inner = Contexts::inside(context, slots.data(), kInputs, &slots[2]);
    kernel_(inner);
    return *slots[2].value;
  }

 private:
  Kernel kernel_;
};

/// The sizes of the diagonal of an array of this shape, and the steps along it.
std::pair<Shape, Dims> diagonal_view(const Shape& shape, const Dims& diagonal) {
  const Dims strides = row_major_strides(shape);
  Shape dims(Dims::filled(std::ranges::max(diagonal) + 1, 0));
  Dims steps = dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    dims[diagonal[axis]] = shape[axis];
    steps[diagonal[axis]] += strides[axis];
  }
  return {dims, steps};
}

Tensor taken_diagonal(const KernelContext& context, const Tensor& input, const Dims& diagonal) {
  if (diagonal.empty()) return input;
  const auto [dims, steps] = diagonal_view(input.shape(), diagonal);
  Tensor result(input.dtype(), dims);
  copy_strided(context, input.data(), dims, steps, result);
  return result;
}

Tensor on_diagonal(const Tensor& values, const Shape& shape, const Dims& diagonal) {
  if (diagonal.empty()) return values;
  const auto [dims, steps] = diagonal_view(shape, diagonal);
  const DType dtype = values.dtype();
  Tensor result = Tensor::zeros(dtype, shape);
  void* const out = result.mutable_data();
  for (std::int64_t i = 0; i < values.size(); ++i) {
    std::int64_t at = 0;
    for (std::int64_t axis = dims.size() - 1, rest = i; axis >= 0; rest /= dims[axis--])
      at += rest % dims[axis] * steps[axis];
    copy_elements(dtype, element_at(values.data(), dtype, i), element_at(out, dtype, at), 1);
  }
  return result;
}

Shape leading_axes(const Shape& shape, int count) { return Shape(std::span(shape).first(count)); }

/// Copies nothing where only axes of size 1 move.
Tensor permuted_if_needed(const KernelContext& context, const Tensor& input,
                          const Dims& permutation) {
  if (permutation.empty()) return input;
  Dims moved;
  for (const std::int64_t axis : permutation) {
    if (input.shape()[axis] != 1) moved.push_back(axis);
  }
  return std::ranges::is_sorted(moved)
             ? input.reshaped(transposed_shape(input.shape(), permutation))
             : transposed(context, input, permutation);
}

class EinsumKernel {
 public:
  EinsumKernel(const Device& device, const KernelSetup& setup)
      : einsum_(setup.node),
        sum_(device, setup, "Sum", DType::kInt64),
        multiply_(device, setup, "Mul", setup.node.outputs[0].dtype) {
    const DType dtype = setup.node.outputs[0].dtype;
    products_.reserve(8);
    for (const bool flips_a : {false, true}) {
      for (const bool flips_b : {false, true}) {
        products_.emplace_back(device, setup, "MatMul", dtype,
                               Attrs{{"transpose_a", flips_a}, {"transpose_b", flips_b}});
        products_.emplace_back(device, setup, "BatchMatMulV2", dtype,
                               Attrs{{"adj_x", flips_a}, {"adj_y", flips_b}});
      }
    }
    const std::vector<Shape> shapes = einsum_operand_shapes(setup.node);
    if (std::ranges::all_of(shapes, &Shape::has_rank)) plan_ = einsum_.plan(shapes);
  }

  void operator()(KernelContext& context) const {
    const std::array<Shape, 2> both = {context.input(0).shape(),
                                       context.input(context.input_count() - 1).shape()};
    const auto shapes = std::span(both).first(context.input_count());
    const Shape shape = einsum_.output_shape(shapes);
    context.set_output(0, plan_ ? evaluate(context, *plan_, shape)
                                : evaluate(context, einsum_.plan(shapes), shape));
  }

 private:
  Tensor evaluate(const KernelContext& context, const EinsumPlan& plan, const Shape& shape) const {
    Tensor result = factor(context, plan.operands[0]);
    if (plan.operands.size() == 2)
      result = product(context, plan, {result, factor(context, plan.operands[1])});
    return on_diagonal(permuted_if_needed(context, result, plan.permutation), shape, plan.diagonal);
  }

  Tensor factor(const KernelContext& context, const EinsumPlan::Operand& operand) const {
    Tensor value = taken_diagonal(context, context.input(operand.input), operand.diagonal);
    const Dims& axes = operand.summed_axes;
    if (!axes.empty())
      value = sum_(context, value, Tensor::view(DType::kInt64, {axes.size()}, axes.begin()));
    return permuted_if_needed(context, value, operand.permutation);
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
        (plan.contracted_rank == 0 ? multiply_ : products_[kind])(context, factors[0], factors[1]);
    Shape shape = leading_axes(matrices.shape(), plan.batch_rank);
    for (const std::int64_t dim : free) shape.push_back(dim);
    return matrices.reshaped(shape);
  }

  Einsum einsum_;
  std::optional<EinsumPlan> plan_;  // where the ranks are known
  BorrowedKernel sum_;
  BorrowedKernel multiply_;
  std::vector<BorrowedKernel> products_;
};

}  // namespace

void add_einsum_kernel(Device& device) {
  device.add("Einsum",
             [&device](const KernelSetup& setup) -> Kernel { return EinsumKernel(device, setup); });
}

}  // namespace headrace::cpu
