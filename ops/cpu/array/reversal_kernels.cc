#include "core/elements.h"
#include "core/fail.h"
#include "ops/cpu/base/view_copy.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

void output_reversed(KernelContext& context, std::uint64_t mask) {
  const Tensor& input = context.input(0);
  const View whole = View::whole(input.shape());
  View source = whole;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const std::int64_t length = input.shape()[axis];
    if (((mask >> axis) & 1) != 0) source = narrowed(source, axis, length - 1, length, -1);
  }
  copy_view(context, input, source, context.allocate_output(0, input.dtype(), input.shape()),
            whole);
}

void reverse_listed_axes(KernelContext& context) {
  require_rank(context.input(1).shape(), 1, "the axes");
  output_reversed(context, axis_mask(to_dims(context.input(1)), context.input(0).rank()));
}

void reverse_flagged_axes(KernelContext& context) {
  const Tensor& flags = context.input(1);
  if (flags.shape() != Shape{context.input(0).rank()}) {
    reject("dims has shape {}, but the tensor has rank {}", to_string(flags.shape()),
           context.input(0).rank());
  }
  std::uint64_t mask = 0;
  for (int axis = 0; const bool flag : flags.values<bool>()) mask |= std::uint64_t{flag} << axis++;
  output_reversed(context, mask);
}

Kernel make_reverse_sequence(const KernelSetup& setup) {
  return [seq_dim = setup.node.attr<std::int64_t>("seq_dim"),
          batch_dim = setup.node.attr<std::int64_t>("batch_dim")](KernelContext& context) {
    const Tensor& input = context.input(0);
    const int time = normalize_axis(seq_dim, input.rank());
    const int batch = normalize_axis(batch_dim, input.rank());
    if (time == batch) reject("seq_dim and batch_dim are both {}", time);
    const Tensor lengths = as_int64(context.input(1));
    if (lengths.shape() != Shape{input.shape()[batch]}) {
      reject("the lengths have shape {}, but there are {} sequences", to_string(lengths.shape()),
             input.shape()[batch]);
    }
    const std::int64_t steps = input.shape()[time];
    const View whole = View::whole(input.shape());
    Tensor& output = context.allocate_output(0, input.dtype(), input.shape());
    for (std::int64_t i = 0; const std::int64_t length : lengths.values<std::int64_t>()) {
      if (length < 0 || length > steps) reject("the length {} is not in [0, {}]", length, steps);
      const View sequence = narrowed(whole, batch, i++, 1);
      copy_view(context, input, narrowed(sequence, time, length - 1, length, -1), output,
                narrowed(sequence, time, 0, length));
      const View rest = narrowed(sequence, time, length, steps - length);
      copy_view(context, input, rest, output, rest);
    }
  };
}

}  // namespace

void add_reversal_kernels(Device& device) {
  device.add_simple("Reverse", reverse_flagged_axes);
  device.add_simple("ReverseV2", reverse_listed_axes);
  device.add("ReverseSequence", make_reverse_sequence);
}

}  // namespace headrace::cpu
