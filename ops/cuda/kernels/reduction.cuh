// Combining the values of a block's threads, in an order that depends only on how they are grouped.
// Every thread of the block must make these calls.

constexpr int kBlockThreads = 256;
constexpr int kWarpThreads = 32;

template <class T>
struct Words {
  u32 at[(sizeof(T) + 3) / 4];
};

/// The value of another lane of this warp.
template <class T>
__device__ inline T from_lane(T value, int lane) {
  Words<T> words = {};
  memcpy(&words, &value, sizeof(T));
  for (u32& word : words.at) word = __shfl_sync(0xffffffffu, word, lane);
  memcpy(&value, &words, sizeof(T));
  return value;
}

/// Gives each of `width` neighbouring threads, a power of two, the same result.
template <class T, class Combine>
__device__ inline T combine_across(T value, int width, Combine combine) {
  const int lane = threadIdx.x % kWarpThreads;
  const int lanes = width < kWarpThreads ? width : kWarpThreads;
  for (int half = lanes / 2; half > 0; half /= 2)
    value = combine(value, from_lane(value, lane ^ half));
  // Which of two zeros is the maximum depends on the lane.
  value = from_lane(value, lane & -lanes);
  if (width <= kWarpThreads) return value;

  __shared__ T of_warps[kBlockThreads / kWarpThreads];
  const int warps = width / kWarpThreads;
  const int warp = threadIdx.x / kWarpThreads;
  if (lane == 0) of_warps[warp] = value;
  __syncthreads();
  value = of_warps[warp & -warps];
  for (int i = 1; i < warps; ++i) value = combine(value, of_warps[(warp & -warps) + i]);
  __syncthreads();
  return value;
}

/// For a block that lies in rows of `width` threads, gives the first row each column's result.
template <class T, class Combine>
__device__ inline T combine_down(T value, int width, Combine combine) {
  __shared__ T values[kBlockThreads];
  const int thread = threadIdx.x;
  for (int half = kBlockThreads / 2; half >= width; half /= 2) {
    if (thread >= half && thread < 2 * half) values[thread] = value;
    __syncthreads();
    if (thread < half) value = combine(value, values[thread + half]);
  }
  __syncthreads();
  return value;
}
