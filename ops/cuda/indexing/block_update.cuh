// Writes words of type T to a block of a larger array. Its starts have the type Start.

constexpr int kMostAxes = 8;

struct BlockAxes {
  i64 rank;
  i64 dims[kMostAxes];
  i64 from_strides[kMostAxes];
  i64 to_strides[kMostAxes];
};

/// Each start is clamped to [0, last], and moves the block by that many strides.
struct BlockMoves {
  i64 lasts[kMostAxes];
  i64 strides[kMostAxes];
};

extern "C" __global__ void write_block(const T* __restrict__ from, T* __restrict__ to, i64 count,
                                       BlockAxes axes, const Start* __restrict__ starts,
                                       BlockMoves moves) {
  i64 corner = 0;
#pragma unroll
  for (int axis = 0; axis < kMostAxes; ++axis) {
    const i64 last = moves.lasts[axis];
    if (last == 0) continue;
    const i64 start = starts[axis];
    corner += (start < 0 ? 0 : start > last ? last : start) * moves.strides[axis];
  }
  for_each_index(count, [&](i64 index) {
    i64 source = 0;
    i64 target = corner;
#pragma unroll
    for (int axis = kMostAxes - 1; axis >= 0; --axis) {
      if (axis >= axes.rank) continue;
      const i64 position = axis == 0 ? index : take_digit(index, axes.dims[axis]);
      source += position * axes.from_strides[axis];
      target += position * axes.to_strides[axis];
    }
    to[target] = from[source];
  });
}
