#include <numeric>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/simd.h"
#include "ops/cpu/math/softmax.h"
#include "ops/elementwise/lane_functions.h"

namespace headrace::cpu {
namespace {

/// It may miss a NaN, which makes the whole row NaN through the sum anyway.
template <class T>
T largest_logit(const T* logits, std::int64_t length) {
  using Vectors = Simd<T>;
  constexpr std::int64_t kLanes = Vectors::kLanes;
  if (length < kLanes) return std::accumulate(logits, logits + length, *logits, lane::at_least<T>);
  auto even = Vectors::load(logits);
  auto odd = Vectors::load(logits + length - kLanes);
  std::int64_t at = kLanes;
  for (; at + 2 * kLanes <= length; at += 2 * kLanes) {
    even = Vectors::at_least(even, Vectors::load(logits + at));
    odd = Vectors::at_least(odd, Vectors::load(logits + at + kLanes));
  }
  if (at + kLanes <= length) even = Vectors::at_least(even, Vectors::load(logits + at));
  return Vectors::fold(Vectors::at_least(even, odd), Vectors::at_least);
}

/// The same bits as `lane::exp`. Reaching zero by an underflow is slow, and masks make many zeros.
template <class T>
T exp_or_zero(T x) {
  const bool vanishes = x < (sizeof(T) == 4 ? -105 : -746);
  const T power = lane::exp(vanishes ? 0 : x);
  return vanishes ? 0 : power;
}

template <class T>
Kernel softmax_kernel() {
  return [softmax = RowSoftmax<T>()](KernelContext& context) {
    const Tensor logits = cast(context.input(0), kDTypeOf<T>);
    if (logits.rank() == 0) reject("the logits cannot be a scalar");
    if (logits.size() == 0) return context.set_output(0, context.input(0));
    const std::int64_t length = logits.shape().back();
    Tensor result(logits.dtype(), logits.shape());
    const T* in = logits.values<T>().data();
    T* out = result.mutable_values<T>().data();
    context.parallel_for(logits.size() / length, 20 + static_cast<double>(length),
                         [&](std::int64_t begin, std::int64_t end) {
                           softmax(in + begin * length, out + begin * length, end - begin, length);
                         });
    context.set_output(0, cast(result, context.input(0).dtype()));
  };
}

}  // namespace

template <class T>
void RowSoftmax<T>::operator()(const T* logits, T* out, std::int64_t rows,
                               std::int64_t length) const {
  for (; rows > 0; --rows, logits += length, out += length) {
    const T largest = largest_logit(logits, length);
#pragma GCC ivdep
    for (std::int64_t i = 0; i < length; ++i) out[i] = exp_or_zero(logits[i] - largest);
    T total;
    reduce_rows(sum_, &total, out, 1, length);
    const T scale = 1 / total;
    for (std::int64_t i = 0; i < length; ++i) out[i] *= scale;
  }
}

template class RowSoftmax<float>;

void add_softmax_kernel(Device& device) {
  device.add("Softmax", [](const KernelSetup& setup) {
    return dispatch(kFloats, widened(setup.node.outputs[0].dtype),
                    []<class T>() { return softmax_kernel<T>(); });
  });
}

}  // namespace headrace::cpu
