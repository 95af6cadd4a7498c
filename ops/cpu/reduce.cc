#include "ops/cpu/reduce.h"

#include <bit>

#include "core/block_pool.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "core/half.h"
#include "ops/cpu/kernels.h"

// A long reduction is cut into blocks whose sizes follow from the shape alone. The blocks' results
// are then reduced in turn, which also keeps rounding errors from growing with the length.
namespace headrace::cpu {
namespace {

constexpr std::int64_t kRowBlock = 4096;    // elements of a row
constexpr std::int64_t kColumnBlock = 256;  // rows per accumulator
constexpr std::int64_t kWidestTile = 1024;  // accumulators, which stay in the first-level cache
constexpr std::int64_t kWantedWidth = 256;  // narrower rows are taken several at a time
constexpr std::int64_t kRowsPerFold = 4;    // as `fold_columns` groups them

using WideTile = std::array<float, kRowBlock>;
static_assert(kRowsPerFold * kWidestTile <= kRowBlock);

double ns_per_element(DType dtype) {
  return kNsPerByte * static_cast<double>(size_of(widened(dtype)));
}

void fold_rows(const Reducer& reducer, DType dtype, void* to, const void* from, std::int64_t rows,
               std::int64_t length) {
  if (!is_half(dtype)) return reducer.fold_rows(to, from, rows, length);
  alignas(kBlockAlignment) WideTile tile;
  const std::int64_t rows_per_tile = kRowBlock / length;
  for (std::int64_t row = 0; row < rows; row += rows_per_tile) {
    const std::int64_t count = std::min(rows_per_tile, rows - row);
    widen(dtype, element_at(from, dtype, row * length), tile.data(), count * length);
    reducer.fold_rows(static_cast<float*>(to) + row, tile.data(), count, length);
  }
}

void fold_columns(const Reducer& reducer, DType dtype, void* accumulators, const void* from,
                  std::int64_t stride, std::int64_t rows, std::int64_t width) {
  if (!is_half(dtype)) return reducer.fold_columns(accumulators, from, stride, rows, width);
  alignas(kBlockAlignment) WideTile tile;
  for (std::int64_t row = 0; row < rows; row += kRowsPerFold) {
    const std::int64_t count = std::min(kRowsPerFold, rows - row);
    for (std::int64_t i = 0; i < count; ++i) {
      widen(dtype, element_at(from, dtype, (row + i) * stride), &tile[i * width], width);
    }
    reducer.fold_columns(accumulators, tile.data(), width, count, width);
  }
}

/// [outer, length] to [outer, blocks, 1].
Tensor reduce_row_blocks(const KernelContext& context, const Reducer& reducer, const Tensor& input,
                         std::int64_t outer, std::int64_t length) {
  const DType dtype = input.dtype();
  const std::int64_t blocks = ceil_div(length, kRowBlock);
  Tensor output(widened(dtype), {outer, blocks, 1});
  void* to = output.mutable_data();
  const double ns = ns_per_element(dtype) * static_cast<double>(std::min(length, kRowBlock)) + 2;
  context.parallel_for(outer * blocks, ns, [&](std::int64_t begin, std::int64_t end) {
    const std::int64_t rows = blocks == 1 ? end - begin : 1;
    for (std::int64_t task = begin; task < end; task += rows) {
      const std::int64_t first = task % blocks * kRowBlock;
      fold_rows(reducer, dtype, element_at(to, output.dtype(), task),
                element_at(input.data(), dtype, task / blocks * length + first), rows,
                std::min(kRowBlock, length - first));
    }
  });
  return output;
}

/// [outer, length, inner] to [outer, blocks, inner].
Tensor reduce_column_blocks(const KernelContext& context, const Reducer& reducer,
                            const Tensor& input, std::int64_t outer, std::int64_t length,
                            std::int64_t inner) {
  const DType dtype = input.dtype();
  const DType wide = widened(dtype);
  const auto joined = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(
      std::max<std::int64_t>(1, std::min(kWantedWidth / inner, length / (2 * kRowsPerFold)))));
  const std::int64_t block_rows = kColumnBlock * joined;
  const std::int64_t blocks = ceil_div(length, block_rows);
  const std::int64_t tiles = ceil_div(inner, kWidestTile);
  Tensor output(wide, {outer, blocks, inner});
  void* to = output.mutable_data();

  const auto reduce_tiles = [&](std::int64_t begin, std::int64_t end) {
    const Scratch<std::byte> scratch(kWidestTile * size_of(wide));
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
      fold_columns(reducer, dtype, sums, element_at(input.data(), dtype, first), joined * inner,
                   rows / joined, joined * cols);
      fold_columns(reducer, dtype, sums,
                   element_at(input.data(), dtype, first + (rows - odd_rows) * inner), 0,
                   odd_rows > 0 ? 1 : 0, odd_rows * cols);
      for (std::int64_t width = joined / 2 * cols; width >= cols; width /= 2) {
        reducer.fold_columns(sums, element_at(sums, wide, width), 0, 1, width);
      }
      copy_elements(wide, sums, element_at(to, wide, block * inner + first_col), cols);
    }
  };
  const std::int64_t task_size = std::min(length, block_rows) * std::min(inner, kWidestTile);
  context.parallel_for(outer * blocks * tiles,
                       ns_per_element(dtype) * static_cast<double>(task_size) + 30, reduce_tiles);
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
  Tensor partial;
  const Tensor* source = &input;
  std::int64_t inner = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    std::int64_t length = 1;
    for (; axis >= 0 && (is_reduced(axis) || shape[axis] == 1); --axis) length *= shape[axis];
    const std::int64_t outer = extent(shape, 0, axis + 1);
    for (; length > 1; length = partial.shape()[1]) {
      partial = inner == 1 ? reduce_row_blocks(context, reducer, *source, outer, length)
                           : reduce_column_blocks(context, reducer, *source, outer, length, inner);
      source = &partial;
    }
    if (axis >= 0) inner *= shape[axis];
  }
  return cast(*source, reducer.identity.dtype());
}

}  // namespace headrace::cpu
