#include "ops/cpu/math/reduce.h"

#include <bit>

#include "core/block_pool.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "core/half.h"
#include "ops/cpu/base/kernels.h"

// A long reduction is cut into blocks whose sizes follow from the shape alone. The blocks' results
// are then reduced in turn, which also keeps rounding errors from growing with the length.
namespace headrace::cpu {
namespace {

constexpr std::int64_t kRowBlock = 4096;    // elements of a row
constexpr std::int64_t kColumnBlock = 256;  // rows per accumulator
constexpr std::int64_t kWidestTile = 1024;  // accumulators, which stay in the first-level cache
constexpr std::int64_t kWantedWidth = 256;  // narrower rows are taken several at a time
constexpr std::int64_t kRowsPerFold = 4;    // as `fold_columns` groups them

static_assert(kRowsPerFold * kWidestTile <= kRowBlock);

/// One thread's way to fold elements, wherever they come from.
class Folder {
 public:
  Folder(const Reducer& reducer, const Elements& input)
      : reducer_(reducer),
        input_(input),
        dtype_(reducer.identity.dtype()),
        tile_(input.data ? 0 : kRowBlock * size_of(dtype_)) {}

  void fold_rows(void* to, std::int64_t first, std::int64_t rows, std::int64_t length) const {
    if (input_.data)
      return reducer_.fold_rows(to, element_at(input_.data, dtype_, first), rows, length);
    const std::int64_t rows_per_tile = kRowBlock / length;
    for (std::int64_t row = 0; row < rows; row += rows_per_tile) {
      const std::int64_t count = std::min(rows_per_tile, rows - row);
      input_.compute(first + row * length, count * length, tile_.data());
      reducer_.fold_rows(element_at(to, dtype_, row), tile_.data(), count, length);
    }
  }

  void fold_columns(void* accumulators, std::int64_t first, std::int64_t stride, std::int64_t rows,
                    std::int64_t width) const {
    if (rows == 0) return;
    if (input_.data)
      return reducer_.fold_columns(accumulators, element_at(input_.data, dtype_, first), stride,
                                   rows, width);
    const std::int64_t rows_per_tile = kRowBlock / width / kRowsPerFold * kRowsPerFold;
    for (std::int64_t row = 0; row < rows; row += rows_per_tile) {
      const std::int64_t count = std::min(rows_per_tile, rows - row);
      const std::int64_t adjacent = stride == width ? count : 1;
      for (std::int64_t i = 0; i < count; i += adjacent) {
        input_.compute(first + (row + i) * stride, adjacent * width,
                       element_at(tile_.data(), dtype_, i * width));
      }
      reducer_.fold_columns(accumulators, tile_.data(), width, count, width);
    }
  }

 private:
  const Reducer& reducer_;
  const Elements& input_;
  DType dtype_;
  SmallScratch<std::byte, kRowBlock * sizeof(float)> tile_;
};

double ns_per_element(const Reducer& reducer, const Elements& input) {
  return input.ns_each + kNsPerByte * static_cast<double>(reducer.identity.byte_size());
}

/// [outer, length] to [outer, blocks, 1].
Tensor reduce_row_blocks(const KernelContext& context, const Reducer& reducer,
                         const Elements& input, std::int64_t outer, std::int64_t length) {
  const std::int64_t blocks = ceil_div(length, kRowBlock);
  Tensor output(reducer.identity.dtype(), {outer, blocks, 1});
  void* to = output.mutable_data();
  const double ns =
      ns_per_element(reducer, input) * static_cast<double>(std::min(length, kRowBlock)) + 2;
  context.parallel_for(outer * blocks, ns, [&](std::int64_t begin, std::int64_t end) {
    const Folder folder(reducer, input);
    const std::int64_t rows = blocks == 1 ? end - begin : 1;
    for (std::int64_t task = begin; task < end; task += rows) {
      const std::int64_t first = task % blocks * kRowBlock;
      folder.fold_rows(element_at(to, output.dtype(), task), task / blocks * length + first, rows,
                       std::min(kRowBlock, length - first));
    }
  });
  return output;
}

/// [outer, length, inner] to [outer, blocks, inner].
Tensor reduce_column_blocks(const KernelContext& context, const Reducer& reducer,
                            const Elements& input, std::int64_t outer, std::int64_t length,
                            std::int64_t inner) {
  const DType wide = reducer.identity.dtype();
  const auto joined = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(
      std::max<std::int64_t>(1, std::min(kWantedWidth / inner, length / (2 * kRowsPerFold)))));
  const std::int64_t block_rows = kColumnBlock * joined;
  const std::int64_t blocks = ceil_div(length, block_rows);
  const std::int64_t tiles = ceil_div(inner, kWidestTile);
  Tensor output(wide, {outer, blocks, inner});
  void* to = output.mutable_data();

  const auto reduce_tiles = [&](std::int64_t begin, std::int64_t end) {
    const Scratch<std::byte> scratch(kWidestTile * size_of(wide));
    const Folder folder(reducer, input);
    void* sums = scratch.data();
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t block = task / tiles;
      const std::int64_t first_row = block % blocks * block_rows;
      const std::int64_t first_col = task % tiles * kWidestTile;
      const std::int64_t rows = std::min(block_rows, length - first_row);
      const std::int64_t cols = std::min(kWidestTile, inner - first_col);
      const std::int64_t first = (block / blocks * length + first_row) * inner + first_col;
      const std::int64_t odd_rows = rows % joined;
      fill_elements(wide, reducer.identity.data(), sums, joined * cols);
      folder.fold_columns(sums, first, joined * inner, rows / joined, joined * cols);
      folder.fold_columns(sums, first + (rows - odd_rows) * inner, 0, odd_rows > 0 ? 1 : 0,
                          odd_rows * cols);
      for (std::int64_t width = joined / 2 * cols; width >= cols; width /= 2) {
        reducer.fold_columns(sums, element_at(sums, wide, width), 0, 1, width);
      }
      copy_elements(wide, sums, element_at(to, wide, block * inner + first_col), cols);
    }
  };
  const std::int64_t task_size = std::min(length, block_rows) * std::min(inner, kWidestTile);
  context.parallel_for(outer * blocks * tiles,
                       ns_per_element(reducer, input) * static_cast<double>(task_size) + 30,
                       reduce_tiles);
  return output;
}

}  // namespace

Tensor reduce(const KernelContext& context, const Reducer& reducer, const Tensor& input,
              std::uint64_t mask) {
  const Shape& shape = input.shape();
  const auto is_reduced = [&](int axis) { return ((mask >> axis) & 1) != 0; };
  if (input.size() == 0) {
    std::int64_t count = 1;
    for (int axis = 0; axis < shape.rank(); ++axis) count *= is_reduced(axis) ? 1 : shape[axis];
    Tensor output(reducer.identity.dtype(), {count});
    fill_elements(output.dtype(), reducer.identity.data(), output.mutable_data(), count);
    return output;
  }
  const DType dtype = input.dtype();
  if (!is_half(dtype)) return reduce(context, reducer, Elements{shape, input.data()}, mask);
  const auto widen_tile = [&](std::int64_t first, std::int64_t count, void* tile) {
    widen(dtype, element_at(input.data(), dtype, first), static_cast<float*>(tile), count);
  };
  return reduce(context, reducer, Elements{shape, nullptr, std::cref(widen_tile)}, mask);
}

Tensor reduce(const KernelContext& context, const Reducer& reducer, const Elements& input,
              std::uint64_t mask) {
  const Shape& shape = input.shape;
  const auto is_reduced = [&](int axis) { return ((mask >> axis) & 1) != 0; };
  Tensor partial;
  Elements reduced;
  const Elements* source = &input;
  std::int64_t inner = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    std::int64_t length = 1;
    for (; axis >= 0 && (is_reduced(axis) || shape[axis] == 1); --axis) length *= shape[axis];
    const std::int64_t outer = extent(shape, 0, axis + 1);
    for (; length > 1; length = partial.shape()[1]) {
      partial = inner == 1 ? reduce_row_blocks(context, reducer, *source, outer, length)
                           : reduce_column_blocks(context, reducer, *source, outer, length, inner);
      reduced.data = partial.data();
      source = &reduced;
    }
    if (axis >= 0) inner *= shape[axis];
  }
  if (partial.has_value()) return partial;
  if (input.data) return Tensor::view(reducer.identity.dtype(), shape, input.data).owned();
  Tensor all(reducer.identity.dtype(), shape);
  input.compute(0, all.size(), all.mutable_data());
  return all;
}

void reduce_rows(const Reducer& reducer, void* to, const void* from, std::int64_t rows,
                 std::int64_t length) {
  if (length <= kRowBlock) return reducer.fold_rows(to, from, rows, length);
  const DType dtype = reducer.identity.dtype();
  const std::int64_t whole = length / kRowBlock;
  const std::int64_t blocks = ceil_div(length, kRowBlock);
  const SmallScratch<std::byte, 256> partial(blocks * size_of(dtype));
  for (std::int64_t row = 0; row < rows; ++row, from = element_at(from, dtype, length)) {
    reducer.fold_rows(partial.data(), from, whole, kRowBlock);
    reducer.fold_rows(element_at(partial.data(), dtype, whole),
                      element_at(from, dtype, whole * kRowBlock), blocks - whole,
                      length % kRowBlock);
    reduce_rows(reducer, element_at(to, dtype, row), partial.data(), 1, blocks);
  }
}

}  // namespace headrace::cpu
