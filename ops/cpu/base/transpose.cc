#include "ops/cpu/base/transpose.h"

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/slices.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kSide = 16;  // floats in a cache line
constexpr double kNsPerElement = 0.7;

/// Where the input is contiguous along `near` and the output along the last axis, square tiles
/// use whole cache lines on both sides.
template <class T>
void copy_in_tiles(const KernelContext& context, const T* from, const Dims& dims,
                   const Dims& strides, int near, T* to) {
  const Dims to_strides = row_major_strides(dims);
  Dims bands = dims;
  bands[near] = ceil_div(dims[near], kSide);
  bands.back() = 1;
  const std::int64_t cols = dims.back();
  const auto copy_bands = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t band = begin; band < end; ++band) {
      const T* source = from;
      T* target = to;
      std::int64_t rows = 0;
      for (std::int64_t axis = dims.size() - 1, rest = band; axis >= 0; rest /= bands[axis--]) {
        const std::int64_t index = rest % bands[axis] * (axis == near ? kSide : 1);
        if (axis == near) rows = std::min(kSide, dims[near] - index);
        source += index * strides[axis];
        target += index * to_strides[axis];
      }
      const std::int64_t source_step = strides.back();
      const std::int64_t target_step = to_strides[near];
      for (std::int64_t first = 0; first < cols; first += kSide) {
        const std::int64_t last = std::min(cols, first + kSide);
        for (std::int64_t row = 0; row < rows; ++row) {
          for (std::int64_t col = first; col < last; ++col) {
            target[row * target_step + col] = source[col * source_step + row];
          }
        }
      }
    }
  };
  context.parallel_for(Shape(bands).num_elements(), kNsPerElement * kSide * cols, copy_bands);
}

}  // namespace

void copy_strided(const KernelContext& context, const void* from, const Dims& dims,
                  const Dims& strides, Tensor& output) {
  if (output.size() == 0) return;
  Dims joined = dims;
  Dims steps = strides;
  join_axes(joined, {&steps, 1});
  const DType dtype = output.dtype();
  void* to = output.mutable_data();
  const int near = static_cast<int>(std::ranges::find(steps, 1) - steps.begin());
  if (near < steps.size() - 1 && joined.back() >= kSide) {
    return dispatch_storage(dtype, [&]<class T>() {
      copy_in_tiles(context, static_cast<const T*>(from), joined, steps, near, static_cast<T*>(to));
    });
  }
  const bool copies_rows = near == steps.size() - 1;
  const double ns = copies_rows ? 2 * kNsPerByte * size_of(dtype) : kNsPerElement;
  context.parallel_for(output.size(), ns, [&](std::int64_t begin, std::int64_t end) {
    gather_strided(dtype, from, joined, steps, begin, end, element_at(to, dtype, begin));
  });
}

Tensor transposed(const KernelContext& context, const Tensor& input, const Dims& permutation) {
  Tensor output(input.dtype(), transposed_shape(input.shape(), permutation));
  const Dims input_strides = row_major_strides(input.shape());
  Dims strides;
  for (const std::int64_t axis : permutation) {
    strides.push_back(input_strides[normalize_axis(axis, input.rank())]);
  }
  copy_strided(context, input.data(), output.shape(), strides, output);
  return output;
}

}  // namespace headrace::cpu
