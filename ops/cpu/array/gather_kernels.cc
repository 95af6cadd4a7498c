#include "ops/cpu/array/gather_kernels.h"

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/array/gather.h"
#include "ops/cpu/base/kernels.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {

void output_gathered(KernelContext& context, const Tensor& params, std::int64_t axis,
                     std::int64_t batch_dims) {
  const GatherAxes axes(params.shape(), context.input(1).shape(), axis, batch_dims);
  Tensor& output = context.allocate_output(0, params.dtype(), axes.output);
  if (output.size() == 0) return;
  const std::int64_t length = params.shape()[axes.axis];
  const Tensor indices = checked_indices(context.input(1), length);
  const std::int64_t per_batch = extent(indices.shape(), axes.batch_dims, indices.rank());
  const std::int64_t outer = extent(params.shape(), axes.batch_dims, axes.axis);
  const std::int64_t inner = extent(params.shape(), axes.axis + 1, params.rank());
  const std::int64_t* const picks = indices.values<std::int64_t>().data();
  dispatch_storage(params.dtype(), [&]<class T>() {
    const T* const from = static_cast<const T*>(params.data());
    T* const to = static_cast<T*>(output.mutable_data());
    const auto copy_slices = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t table = begin / per_batch; begin < end; ++table) {
        const T* const rows = from + table * length * inner;
        const std::int64_t* pick = picks + table / outer * per_batch + begin % per_batch;
        const std::int64_t stop = std::min(end, (table + 1) * per_batch);
        for (; inner == 1 && begin < stop; ++begin) to[begin] = rows[*pick++];
        for (; begin < stop; ++begin)
          std::copy_n(rows + *pick++ * inner, inner, to + begin * inner);
      }
    };
    context.parallel_for(output.size() / inner, 1 + 2 * kNsPerByte * sizeof(T) * inner,
                         copy_slices);
  });
}

namespace {

Kernel make_gather_v2(const KernelSetup& setup) {
  return [batch_dims = setup.node.attr<std::int64_t>("batch_dims")](KernelContext& context) {
    require_rank(context.input(2).shape(), 0, "the axis");
    output_gathered(context, context.input(0), to_dims(context.input(2))[0], batch_dims);
  };
}

}  // namespace

void add_gather_kernels(Device& device) {
  device.add_simple(
      "Gather", [](KernelContext& context) { output_gathered(context, context.input(0), 0, 0); });
  device.add("GatherV2", make_gather_v2);
}

}  // namespace headrace::cpu
