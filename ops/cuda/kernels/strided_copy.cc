#include "ops/cuda/kernels/strided_copy.h"

#include "core/elements.h"
#include "ops/cuda/runtime/launch.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/slices.h"

namespace headrace::cuda {
namespace {

// As in kernels/copies.cuh.
constexpr int kMostAxes = 8;
constexpr std::int64_t kTileSide = 32;

struct StridedAxes {
  void add(std::int64_t dim, std::int64_t stride) {
    dims[rank] = dim;
    strides[rank++] = stride;
  }

  std::int64_t rank = 0;
  std::array<std::int64_t, kMostAxes> dims{};
  std::array<std::int64_t, kMostAxes> strides{};
};

struct TiledAxes {
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t to_row_stride;
  std::int64_t from_col_stride;
  StridedAxes batch = {};
  std::array<std::int64_t, kMostAxes> to_strides = {};
};

/// Nothing if too many axes remain.
std::optional<StridedAxes> joined_axes(const Shape& shape, Dims strides) {
  Dims dims = shape;
  join_axes(dims, std::span(&strides, 1));
  if (dims.size() > kMostAxes) return std::nullopt;
  StridedAxes axes;
  for (int axis = 0; axis < dims.size(); ++axis) axes.add(dims[axis], strides[axis]);
  return axes;
}

/// Moves contiguous rows in the widest words that all steps are multiples of.
void gather_words(const Tensor& from, const Tensor& to, StridedAxes axes) {
  const std::size_t element = size_of(from.dtype());
  const std::int64_t last = axes.rank - 1;
  std::size_t word = element;
  if (axes.strides[last] == 1) {
    std::int64_t any_bits = axes.dims[last];
    for (int axis = 0; axis < last; ++axis) any_bits |= axes.strides[axis];
    word = widest_word(any_bits * element);
    const auto lanes = static_cast<std::int64_t>(word / element);
    axes.dims[last] /= lanes;
    for (int axis = 0; axis < last; ++axis) axes.strides[axis] /= lanes;
  }
  const auto count = static_cast<std::int64_t>(to.byte_size() / word);
  launch_over(count, find_kernel("copies", "gather", word_definition(word)), from.data(),
              Gpu::address(to), count, axes);
}

/// The input is contiguous along axis `near`.
void copy_in_tiles(const Tensor& from, const Tensor& to, const StridedAxes& axes,
                   std::int64_t near) {
  const std::int64_t last = axes.rank - 1;
  const Dims to_strides = row_major_strides(Dims(std::span(axes.dims).first(axes.rank)));
  TiledAxes tiled{axes.dims[near], axes.dims[last], to_strides[near], axes.strides[last]};
  std::int64_t tiles = ceil_div(tiled.rows, kTileSide) * ceil_div(tiled.cols, kTileSide);
  for (int axis = 0; axis < last; ++axis) {
    if (axis == near) continue;
    tiled.to_strides[tiled.batch.rank] = to_strides[axis];
    tiled.batch.add(axes.dims[axis], axes.strides[axis]);
    tiles *= axes.dims[axis];
  }
  Gpu::current().launch_with(
      find_kernel("copies", "transpose_tiles", word_definition(size_of(from.dtype()))),
      grid_of(tiles), dim3(kLaunchThreads), 0, from.data(), Gpu::address(to), tiles, tiled);
}

}  // namespace

Tensor strided_copy(const Tensor& from, const Shape& shape, const Dims& strides) {
  constexpr std::int64_t kLeastTiledSide = 8;  // with less, most of a tile's threads would idle
  if (shape.num_elements() == 0) return Gpu::current().allocate(from.dtype(), shape);
  const std::optional<StridedAxes> axes = joined_axes(shape, strides);
  if (!axes) return {};
  if (axes->rank == 1 && axes->strides[0] == 1) return from.reshaped(shape);
  Tensor to = Gpu::current().allocate(from.dtype(), shape);
  const std::int64_t near = std::ranges::find(axes->strides, 1) - axes->strides.begin();
  const std::int64_t last = axes->rank - 1;
  if (near < last && std::min(axes->dims[near], axes->dims[last]) >= kLeastTiledSide) {
    copy_in_tiles(from, to, *axes, near);
  } else {
    gather_words(from, to, *axes);
  }
  return to;
}

Tensor transposed(const Tensor& input, const Dims& permutation) {
  const Shape shape = transposed_shape(input.shape(), permutation);
  const Dims input_strides = row_major_strides(input.shape());
  Dims strides;
  for (const std::int64_t axis : permutation)
    strides.push_back(input_strides[normalize_axis(axis, input.rank())]);
  return strided_copy(input, shape, strides);
}

}  // namespace headrace::cuda
