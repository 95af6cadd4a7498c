#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/view_copy.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {

namespace {

Kernel make_strided_slice_grad(const KernelSetup& setup) {
  return [slicer = Slicer(setup.node)](KernelContext& context) {
    const Tensor& gradient = context.input(4);
    Tensor output = Tensor::zeros(gradient.dtype(), stated_shape(context.input(0), "the shape"));
    const std::array indices{to_dims(context.input(1)), to_dims(context.input(2)),
                             to_dims(context.input(3))};
    const View slice = slicer.view(output.shape(), indices, 0);
    if (slice.shape != gradient.shape()) {
      reject("the slice has shape {}, but its gradient has {}", to_string(slice.shape),
             to_string(gradient.shape()));
    }
    copy_view(context, gradient, View::whole(slice.shape), output, slice);
    context.set_output(0, std::move(output));
  };
}

/// A negative count stands for all `most` diagonals.
std::int64_t kept_diagonals(const Tensor& given, std::string_view what, std::int64_t most) {
  const std::int64_t count = scalar_index(given, what);
  if (count > most) reject("{} is {}, but can be at most {}", what, count, most);
  return count < 0 ? most : count;
}

void matrix_band_part(KernelContext& context) {
  const Tensor& input = context.input(0);
  require_least_rank(input.shape(), 2, "the input");
  const std::int64_t rows = input.shape()[input.rank() - 2];
  const std::int64_t columns = input.shape().back();
  const std::int64_t lower = kept_diagonals(context.input(1), "num_lower", rows);
  const std::int64_t upper = kept_diagonals(context.input(2), "num_upper", columns);
  Tensor& output = context.allocate_output(0, input.dtype(), input.shape());
  if (output.size() == 0) return;
  dispatch_storage(input.dtype(), [&]<class T>() {
    T* const band = static_cast<T*>(output.mutable_data());
    const auto mask_rows = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        const std::int64_t first = std::clamp<std::int64_t>(row % rows - lower, 0, columns);
        const std::int64_t last = std::min(row % rows + upper + 1, columns);
        const T* const from = static_cast<const T*>(input.data()) + row * columns;
        T* const to = band + row * columns;
        std::fill(to, to + first, T());
        std::copy(from + first, from + last, to + first);
        std::fill(to + last, to + columns, T());
      }
    };
    context.parallel_for(input.size() / columns, 5 + 2 * kNsPerByte * sizeof(T) * columns,
                         mask_rows);
  });
}

}  // namespace

void add_masking_kernels(Device& device) {
  device.add("StridedSliceGrad", make_strided_slice_grad);
  device.add_simple("MatrixBandPart", matrix_band_part);
}

}  // namespace headrace::cpu
