#include "core/cast.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/control/tensor_list.h"
#include "ops/cpu/elementwise/broadcast.h"
#include "ops/cpu/elementwise/complex_loops.h"
#include "ops/cpu/elementwise/truncation.h"
#include "ops/elementwise/elementwise.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/nn_shapes.h"

namespace headrace::cpu {
namespace {

void output_broadcast(KernelContext& context, const Loop& loop, DType dtype,
                      std::span<const Tensor* const> inputs) {
  Shape shape = inputs[0]->shape();
  for (const Tensor* input : inputs.subspan(1)) shape = broadcast_shape(shape, input->shape());
  if (loop.rule != IntegerRule::kAny && shape.num_elements() > 0)
    check_operand(loop.rule, *inputs.back());
  run_broadcast(context, loop, inputs, dtype, shape,
                context.allocate_output_in_place(0, dtype, shape));
}

template <std::size_t kArity>
Kernel elementwise(const Loop& loop, DType input_dtype, DType dtype, const Tensor& parameter) {
  const Loop::Function on_scalars = is_half(input_dtype) ? nullptr : loop.by_scalar_mask[0];
  return [&loop, on_scalars, dtype, parameter](KernelContext& context) {
    std::array<const Tensor*, kArity> inputs{};
    std::array<const void*, kArity> data{};
    int ranks = 0;
    for (std::size_t i = 0; i < kArity; ++i) {
      const auto index = static_cast<int>(i);
      inputs[i] = index < context.input_count() ? &context.input(index) : &parameter;
      data[i] = inputs[i]->data();
      ranks += inputs[i]->rank();
    }
    if (ranks > 0 || !on_scalars) return output_broadcast(context, loop, dtype, inputs);
    // Pipelines call their functions on scalars, where working out a layout would be all the cost.
    if (loop.rule != IntegerRule::kAny) check_operand(loop.rule, *inputs.back());
    on_scalars(context.allocate_output(0, dtype, inputs[0]->shape()).mutable_data(), data.data(),
               1);
  };
}

Kernel with_result_on_mismatch(Kernel comparison, bool result) {
  return [comparison = std::move(comparison), result](KernelContext& context) {
    const Shape& a = context.input(0).shape();
    const Shape& b = context.input(1).shape();
    if (a == b || succeeds([&] { broadcast_shape(a, b); })) return comparison(context);
    context.set_output(0, Tensor::scalar(result));
  };
}

Kernel make_elementwise(const KernelSetup& setup) {
  const Node& node = setup.node;
  const DType input_dtype = node.inputs.back().dtype();
  const Loop* const complex_loop = find_complex_loop(node.op, input_dtype);
  const Loop& loop = complex_loop ? *complex_loop : find_loop(node.op, input_dtype);
  const DType dtype = node.outputs[0].dtype;
  const Tensor parameter = parameter_operand(node);
  constexpr std::array kByArity = {elementwise<1>, elementwise<2>, elementwise<3>};
  const Kernel kernel = kByArity[node.inputs.size() - (parameter.has_value() ? 0 : 1)](
      loop, input_dtype, dtype, parameter);
  const auto result = result_on_mismatch(node);
  return result ? with_result_on_mismatch(kernel, *result) : kernel;
}

Kernel make_cast(const KernelSetup& setup) {
  const DType from = setup.node.inputs[0].dtype();
  const DType to = setup.node.outputs[0].dtype;
  if (from == to) return [](KernelContext& context) { context.set_output(0, context.input(0)); };
  for (const DType dtype : {from, to}) {
    if (!contains(kPlainTypes, dtype)) fail_unsupported(dtype);
  }
  if (setup.node.attr<bool>("Truncate")) {
    return [to](KernelContext& context) {
      context.set_output(0, cast(truncated_for(to, context.input(0)), to));
    };
  }
  return [from, to](KernelContext& context) {
    const Tensor& input = context.input(0);
    void* out = context.allocate_output(0, to, input.shape()).mutable_data();
    const double ns = kNsPerByte * static_cast<double>(size_of(from) + size_of(to));
    context.parallel_for(input.size(), ns, [&](std::int64_t begin, std::int64_t end) {
      cast_elements(from, element_at(input.data(), from, begin), to, element_at(out, to, begin),
                    end - begin);
    });
  };
}

Kernel make_add_n(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  if (dtype == DType::kVariant) return output_sum_of_lists;
  return [&loop = find_loop("AddV2", dtype), dtype](KernelContext& context) {
    if (context.input_count() == 1) return context.set_output(0, context.input(0));
    const Shape& shape = context.input(0).shape();
    Tensor& sum = context.allocate_output(0, dtype, shape);
    for (int i = 1; i < context.input_count(); ++i) {
      const std::array<const Tensor*, 2> terms = {i == 1 ? &context.input(0) : &sum,
                                                  &context.input(i)};
      run_broadcast(context, loop, terms, dtype, shape.merged_with(terms[1]->shape()),
                    sum.mutable_data());
    }
  };
}

/// A vector, shaped so that it broadcasts along `axis` of a tensor of this rank.
Tensor along_axis(const Tensor& vector, int axis, int rank) {
  Shape shape(Dims::filled(rank - axis, 1));
  shape[0] = vector.size();
  return Tensor::view(vector.dtype(), shape, vector.data());
}

Kernel make_select(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  return [&loop = find_loop("SelectV2", dtype), dtype](KernelContext& context) {
    const Tensor& condition = context.input(0);
    const Shape shape = context.input(1).shape().merged_with(context.input(2).shape());
    const bool picks_rows =
        condition.rank() == 1 && shape.rank() > 1 && condition.size() == shape[0];
    if (!picks_rows && condition.rank() > 0 && condition.shape() != shape) {
      reject("a condition of shape {} cannot select from {}", to_string(condition.shape()),
             to_string(shape));
    }
    const Tensor rows = picks_rows ? along_axis(condition, 0, shape.rank()) : Tensor();
    output_broadcast(
        context, loop, dtype,
        std::array{picks_rows ? &rows : &condition, &context.input(1), &context.input(2)});
  };
}

Kernel make_bias_add(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  return [&loop = find_loop("AddV2", dtype), dtype,
          channels_first = is_channels_first(setup.node)](KernelContext& context) {
    const Tensor& input = context.input(0);
    const Shape shape = biased_shape(input.shape(), context.input(1).shape(), channels_first);
    const Tensor bias =
        along_axis(context.input(1), channel_axis(shape, channels_first), shape.rank());
    output_broadcast(context, loop, dtype, std::array{&input, &bias});
  };
}

}  // namespace

void add_elementwise_kernels(Device& device) {
  lane::for_each_elementwise_op([&](const ElementwiseOp& op, auto... /*formulas*/) {
    device.add(op.name, make_elementwise);
  });
  device.add("Cast", make_cast);
  device.add("AddN", make_add_n);
  device.add("Select", make_select);
  device.add("BiasAdd", make_bias_add);
}

}  // namespace headrace::cpu
