#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/math/reduce.h"
#include "ops/elementwise/lane_functions.h"

namespace headrace::cpu {
namespace {

template <class T>
void softmax_row(const Reducer& max, const Reducer& sum, const T* __restrict logits,
                 T* __restrict out, std::int64_t length) {
  T largest;
  reduce_rows(max, &largest, logits, 1, length);
  for (std::int64_t i = 0; i < length; ++i) out[i] = lane::exp(logits[i] - largest);
  T total;
  reduce_rows(sum, &total, out, 1, length);
  const T scale = 1 / total;
  for (std::int64_t i = 0; i < length; ++i) out[i] *= scale;
}

Kernel make_softmax(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  return [max = make_reducer(Reduction::kMax, dtype), sum = make_reducer(Reduction::kSum, dtype),
          dtype](KernelContext& context) {
    const Tensor logits = cast(context.input(0), widened(dtype));
    if (logits.rank() == 0) reject("the logits cannot be a scalar");
    if (logits.size() == 0) return context.set_output(0, context.input(0));
    const std::int64_t length = logits.shape().back();
    Tensor result(logits.dtype(), logits.shape());
    dispatch(kFloats, logits.dtype(), [&]<class T>() {
      const T* in = logits.values<T>().data();
      T* out = result.mutable_values<T>().data();
      context.parallel_for(logits.size() / length, 20 + static_cast<double>(length),
                           [&](std::int64_t begin, std::int64_t end) {
                             for (std::int64_t row = begin; row < end; ++row) {
                               softmax_row(max, sum, in + row * length, out + row * length, length);
                             }
                           });
    });
    context.set_output(0, cast(result, dtype));
  };
}

}  // namespace

void add_softmax_kernel(Device& device) { device.add("Softmax", make_softmax); }

}  // namespace headrace::cpu
