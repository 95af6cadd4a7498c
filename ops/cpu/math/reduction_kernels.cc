#include <limits>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/elementwise/broadcast.h"
#include "ops/cpu/math/reduce.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/nn_shapes.h"

namespace headrace::cpu {
namespace {

std::uint64_t requested_axes(const KernelContext& context) {
  return axis_mask(to_dims(context.input(1)), context.input(0).rank());
}

void output_reduced(KernelContext& context, const Tensor& result, std::uint64_t mask,
                    bool keep_dims) {
  const Tensor& input = context.input(0);
  context.set_output(
      0, cast(result, input.dtype()).reshaped(reduced_shape(input.shape(), mask, keep_dims)));
}

Kernel make_reduction(const KernelSetup& setup) {
  return [reducer = make_reducer(reduction_of(setup.node.op).value_or(Reduction::kSum),
                                 setup.node.outputs[0].dtype),
          keep_dims = setup.node.attr<bool>("keep_dims")](KernelContext& context) {
    const std::uint64_t mask = requested_axes(context);
    output_reduced(context, reduce(context, reducer, context.input(0), mask), mask, keep_dims);
  };
}

Kernel make_mean(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  const bool is_integer = contains(kInts, dtype);
  const DType summed = dtype_summed_by_mean(dtype);
  return [reducer = make_reducer(Reduction::kSum, summed), &divide = find_loop("Div", summed),
          summed, is_integer,
          keep_dims = setup.node.attr<bool>("keep_dims")](KernelContext& context) {
    const Tensor& input = context.input(0);
    const std::uint64_t mask = requested_axes(context);
    const Tensor sum = reduce(context, reducer, cast(input, summed), mask);
    const std::int64_t count = reduced_shape(input.shape(), ~mask, false).num_elements();
    const Tensor divisor = cast(Tensor::scalar(is_integer && count == 0 ? 1 : count), sum.dtype());
    Tensor mean(sum.dtype(), sum.shape());
    run_broadcast(context, divide, std::array{&sum, &divisor}, sum.dtype(), sum.shape(),
                  mean.mutable_data());
    output_reduced(context, mean, mask, keep_dims);
  };
}

Kernel make_bias_add_grad(const KernelSetup& setup) {
  return [reducer = make_reducer(Reduction::kSum, setup.node.outputs[0].dtype),
          channels_first = is_channels_first(setup.node)](KernelContext& context) {
    const Tensor& input = context.input(0);
    const std::uint64_t mask = ~(std::uint64_t{1} << channel_axis(input.shape(), channels_first));
    output_reduced(context, reduce(context, reducer, input, mask), mask, false);
  };
}

/// The first extreme wins and a NaN never does, as in TensorFlow.
template <bool kIsMax, class T>
std::int64_t index_of_extreme(const T* values, std::int64_t length, std::int64_t stride) {
  T best = kIsMax ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
  std::int64_t index = 0;
  for (std::int64_t i = 0; i < length; ++i) {
    const T value = values[i * stride];
    if (kIsMax ? value > best : value < best) {
      best = value;
      index = i;
    }
  }
  return index;
}

template <bool kIsMax>
Kernel make_arg_extreme(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    const Tensor input = cast(context.input(0), widened(context.input(0).dtype()));
    require_rank(context.input(1).shape(), 0, "the axis");
    const int axis = normalize_axis(to_dims(context.input(1))[0], input.rank());
    const std::int64_t length = input.shape()[axis];
    const std::int64_t inner = extent(input.shape(), axis + 1, input.rank());
    if (length == 0) reject("axis {} of {} is empty", axis, to_string(input.shape()));
    Tensor indices(DType::kInt64, reduced_shape(input.shape(), std::uint64_t{1} << axis, false));
    const std::span<std::int64_t> out = indices.mutable_values<std::int64_t>();
    dispatch(kReals | kBools, input.dtype(), [&]<class T>() {
      const T* values = input.values<T>().data();
      context.parallel_for(indices.size(), static_cast<double>(length),
                           [&](std::int64_t begin, std::int64_t end) {
                             for (std::int64_t i = begin; i < end; ++i) {
                               out[i] = index_of_extreme<kIsMax>(
                                   values + i / inner * inner * length + i % inner, length, inner);
                             }
                           });
    });
    context.set_output(0, cast(indices, dtype));
  };
}

}  // namespace

void add_reduction_kernels(Device& device) {
  for (const char* op : {"Sum", "Prod", "Max", "Min", "Any", "All"}) device.add(op, make_reduction);
  device.add("Mean", make_mean);
  device.add("BiasAddGrad", make_bias_add_grad);
  device.add("ArgMax", make_arg_extreme<true>);
  device.add("ArgMin", make_arg_extreme<false>);
}

}  // namespace headrace::cpu
