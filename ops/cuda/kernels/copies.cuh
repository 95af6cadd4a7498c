// Kernels that move words of type T.

constexpr int kMostAxes = 8;
constexpr int kTileSide = 32;
constexpr int kMostParts = 64;

/// The axes of a dense output, with the steps along them in the input.
struct StridedAxes {
  i64 rank;
  i64 dims[kMostAxes];
  i64 strides[kMostAxes];
};

extern "C" __global__ void gather(const T* __restrict__ from, T* __restrict__ to, i64 count,
                                  StridedAxes axes) {
  for_each_index(count, [&](i64 index) {
    i64 rest = index;
    i64 offset = 0;
#pragma unroll
    for (int axis = kMostAxes - 1; axis > 0; --axis) {
      if (axis < axes.rank) offset += take_digit(rest, axes.dims[axis]) * axes.strides[axis];
    }
    to[index] = from[offset + rest * axes.strides[0]];
  });
}

/// The input is contiguous along the output's `rows`, and the output along its `cols`. Any other
/// axes are the batch.
struct TiledAxes {
  i64 rows;
  i64 cols;
  i64 to_row_stride;
  i64 from_col_stride;
  StridedAxes batch;
  i64 to_strides[kMostAxes];
};

extern "C" __global__ void transpose_tiles(const T* __restrict__ from, T* __restrict__ to,
                                           i64 tiles, TiledAxes axes) {
  constexpr int kLines = kLaunchThreads / kTileSide;
  // The padding puts a column's words in different banks.
  __shared__ T tile[kTileSide][kTileSide + (sizeof(T) < 4 ? 4 / sizeof(T) : 1)];
  const int lane = threadIdx.x % kTileSide;
  const int first_line = threadIdx.x / kTileSide;
  for (i64 index = blockIdx.x; index < tiles; index += gridDim.x) {
    i64 rest = index;
    const i64 col = take_digit(rest, (axes.cols + kTileSide - 1) / kTileSide) * kTileSide;
    const i64 row = take_digit(rest, (axes.rows + kTileSide - 1) / kTileSide) * kTileSide;
    const T* source = from + col * axes.from_col_stride + row;
    T* target = to + row * axes.to_row_stride + col;
#pragma unroll
    for (int axis = kMostAxes - 1; axis >= 0; --axis) {
      if (axis >= axes.batch.rank) continue;
      const i64 position = take_digit(rest, axes.batch.dims[axis]);
      source += position * axes.batch.strides[axis];
      target += position * axes.to_strides[axis];
    }
#pragma unroll
    for (int step = 0; step < kTileSide; step += kLines) {
      const int line = first_line + step;
      if (col + line < axes.cols && row + lane < axes.rows)
        tile[line][lane] = source[line * axes.from_col_stride + lane];
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < kTileSide; step += kLines) {
      const int line = first_line + step;
      if (row + line < axes.rows && col + lane < axes.cols)
        target[line * axes.to_row_stride + lane] = tile[lane][line];
    }
    __syncthreads();
  }
}

struct Part {
  const T* from;
  i64 length;  // of each of its rows
  i64 offset;  // in each row of the output
};
struct Parts {
  Part at[kMostParts];
};

/// Each row of the grid copies one part.
extern "C" __global__ void join(T* __restrict__ to, i64 rows, i64 row_length, Parts parts) {
  const Part part = parts.at[blockIdx.y];
  for_each_index(rows * part.length, [&](i64 index) {
    i64 row = index;
    const i64 col = take_digit(row, part.length);
    to[row * row_length + part.offset + col] = part.from[index];
  });
}

extern "C" __global__ void fill(const T* __restrict__ value, T* __restrict__ to, i64 count) {
  constexpr int kLanes = 16 / sizeof(T);
  Pack<T, kLanes> pack;
  for (T& lane : pack.at) lane = *value;
  const i64 packs = count / kLanes;
  for_each_index(packs, [&](i64 index) { store<kLanes>(to + index * kLanes, pack); });
  for_each_index(count % kLanes, [&](i64 index) { to[packs * kLanes + index] = pack.at[0]; });
}
