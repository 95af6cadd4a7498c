#include "core/elements.h"
#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/simd.h"
#include "ops/cpu/base/view_copy.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

/// Reverses the order of the pixels in a row, as many at a time as a vector of `kBytes` holds.
template <class T, int kChannels, int kBytes>
void mirror_row(const T* __restrict from, T* __restrict to, std::int64_t length) {
  using Vector [[gnu::vector_size(kBytes)]] = T;
  constexpr int kLanes = kBytes / sizeof(T);
  constexpr int kUsed = kLanes / kChannels * kChannels;  // the next vector overwrites the rest
  std::int64_t at = 0;
  for (; at + kLanes <= length; at += kUsed) {
    Vector pixels;
    std::memcpy(&pixels, from + length - at - kLanes, kBytes);
    [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
      pixels = __builtin_shufflevector(
          pixels, pixels,
          (kLane < kUsed ? kLanes - (kLane / kChannels + 1) * kChannels + kLane % kChannels
                         : 0)...);
    }(std::make_integer_sequence<int, kLanes>());
    std::memcpy(to + at, &pixels, kBytes);
  }
  for (; at < length; at += kChannels)
    std::copy_n(from + length - at - kChannels, kChannels, to + at);
}

/// Flips images of one or three channels from left to right.
template <class T, int kBytes>
void output_mirrored(KernelContext& context) {
  const Tensor& input = context.input(0);
  const std::int64_t length = extent(input.shape(), input.rank() - 2, input.rank());
  const auto mirror =
      input.shape().back() == 1 ? mirror_row<T, 1, kBytes> : mirror_row<T, 3, kBytes>;
  const T* const from = static_cast<const T*>(input.data());
  T* const to =
      static_cast<T*>(context.allocate_output(0, input.dtype(), input.shape()).mutable_data());
  context.parallel_for(input.size() / length,
                       2 * kNsPerByte * static_cast<double>(length * sizeof(T)),
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t at = begin * length; at < end * length; at += length)
                           mirror(from + at, to + at, length);
                       });
}

void output_reversed(KernelContext& context, std::uint64_t mask) {
  const Tensor& input = context.input(0);
  if (input.rank() >= 3 && input.size() > 0 && mask == std::uint64_t{1} << (input.rank() - 2) &&
      (input.shape().back() == 1 || input.shape().back() == 3)) {
    if (input.dtype() == DType::kUInt8) return output_mirrored<std::uint8_t, 16>(context);
    if (input.dtype() == DType::kFloat32) return output_mirrored<float, kVectorBytes>(context);
  }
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

void roll_axes(KernelContext& context) {
  Tensor tensor = context.input(0);
  const Shape shape = tensor.shape();
  const Tensor shifts = as_int64(context.input(1));
  const Tensor axes = as_int64(context.input(2));
  require_least_rank(shape, 1, "the input");
  if (shifts.rank() > 1 || shifts.shape() != axes.shape()) {
    reject("the shifts and axes must be scalars or vectors of one size, but have shapes {} and {}",
           to_string(shifts.shape()), to_string(axes.shape()));
  }
  Dims totals = Dims::filled(shape.rank(), 0);
  for (std::int64_t i = 0; i < axes.size(); ++i) {
    const int axis = normalize_axis(axes.values<std::int64_t>()[i], shape.rank());
    if (tensor.size() == 0) continue;
    const std::int64_t shift = shifts.values<std::int64_t>()[i] % shape[axis] + shape[axis];
    totals[axis] = (totals[axis] + shift) % shape[axis];
  }
  const View whole = View::whole(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t shift = totals[axis];
    if (shift == 0) continue;
    const std::int64_t rest = shape[axis] - shift;
    Tensor rolled(tensor.dtype(), shape);
    copy_view(context, tensor, narrowed(whole, axis, 0, rest), rolled,
              narrowed(whole, axis, shift, rest));
    copy_view(context, tensor, narrowed(whole, axis, rest, shift), rolled,
              narrowed(whole, axis, 0, shift));
    tensor = std::move(rolled);
  }
  context.set_output(0, std::move(tensor));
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
  device.add_simple("Roll", roll_axes);
  device.add("ReverseSequence", make_reverse_sequence);
}

}  // namespace headrace::cpu
