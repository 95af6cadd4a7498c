// Running sums of T in the type Wide, or products if kMultiplies. A team of kTeam threads, one or a
// warp, takes a chunk of a line, kTeam elements at a time.

/// [outer, length, inner], with the middle axis cut into chunks.
struct ScanAxes {
  i64 outer;
  i64 length;
  i64 inner;
  i64 chunk;
  i64 chunks;
  i64 is_reverse;
  i64 is_exclusive;
};

constexpr Wide kIdentity = kMultiplies ? 1 : 0;

__device__ inline Wide combine(Wide a, Wide b) { return kMultiplies ? a * b : a + b; }

/// The value of the thread that comes `distance` earlier in the team.
__device__ inline Wide from_earlier(Wide value, int distance, int lane) {
  const Wide earlier = __shfl_up_sync(0xffffffffu, value, distance);
  return lane >= distance ? earlier : kIdentity;
}

/// `carries` and `totals` are [outer, chunks, inner], in the order of the scan: what comes before
/// each chunk, and what is in it. They and `to` may be null.
extern "C" __global__ void scan(const T* __restrict__ from, const Wide* __restrict__ carries,
                                T* __restrict__ to, Wide* __restrict__ totals, ScanAxes axes) {
  for_each_index(axes.outer * axes.chunks * axes.inner * kTeam, [&](i64 index) {
    const int lane = index % kTeam;
    const i64 task = index / kTeam;
    i64 slab = task;
    const i64 column = take_digit(slab, axes.inner);
    const i64 begin = take_digit(slab, axes.chunks) * axes.chunk;
    const i64 end = begin + axes.chunk < axes.length ? begin + axes.chunk : axes.length;
    Wide carry = carries ? carries[task] : kIdentity;
#pragma unroll 4
    for (i64 first = begin; first < end; first += kTeam) {
      const i64 step = first + lane;
      const i64 row = axes.is_reverse ? axes.length - 1 - step : step;
      const i64 at = (slab * axes.length + row) * axes.inner + column;
      Wide value = step < end ? Wide(widen(from[at])) : kIdentity;
#pragma unroll
      for (int distance = 1; distance < kTeam; distance *= 2)
        value = combine(from_earlier(value, distance, lane), value);
      const Wide through = combine(carry, value);
      Wide before = carry;
      carry = through;
      if (kTeam > 1) {
        const Wide earlier = from_earlier(through, 1, lane);
        if (lane > 0) before = earlier;
        carry = __shfl_sync(0xffffffffu, through, kTeam - 1);
      }
      if (to && step < end)
        narrow(decltype(widen(T()))(axes.is_exclusive ? before : through), to[at]);
    }
    if (totals && lane == 0) totals[task] = carry;
  });
}
