// Writes rows of T, or adds them if kAdds, to the slots that indices of the type Position name. One
// thread makes all changes to an element, in the order of the rows, so there is no race.

constexpr int kMostDepth = 8;
constexpr int kTeamThreads = 32;
constexpr u32 kWholeTeam = 0xffffffffu;

/// The axes that a row of indices chooses along.
struct SlotAxes {
  i64 depth;
  i64 dims[kMostDepth];
};

/// The slot of a row with an index outside is -1. The flag for its side is set, unless it is null.
extern "C" __global__ void find_slots(const Position* __restrict__ indices, i64* __restrict__ slots,
                                      i64 rows, SlotAxes axes, int* if_negative,
                                      int* if_too_large) {
  for_each_index(rows, [&](i64 row) {
    i64 slot = 0;
#pragma unroll
    for (int axis = 0; axis < kMostDepth; ++axis) {
      if (axis >= axes.depth || slot < 0) continue;
      const i64 index = indices[row * axes.depth + axis];
      const bool fits = u64(index) < u64(axes.dims[axis]);
      slot = fits ? slot * axes.dims[axis] + index : -1;
      int* flag = index < 0 ? if_negative : if_too_large;
      if (!fits && flag) *flag = 1;
    }
    slots[row] = slot;
  });
}

template <class Word>
__device__ inline void combine_into(Word& target, Word update) {
  if constexpr (kAdds) {
    target += update;
  } else {
    target = update;
  }
}

/// A warp takes 32 columns of the slots that hash to it, among `owners`, which is a power of two.
extern "C" __global__ void scatter_rows(const T* __restrict__ updates,
                                        const i64* __restrict__ slots, T* to, i64 rows, i64 width,
                                        i64 owners) {
  const i64 bands = (width + kTeamThreads - 1) / kTeamThreads;
  for_each_index(owners * bands * kTeamThreads, [&](i64 index) {
    const int lane = index % kTeamThreads;
    i64 owner = index / kTeamThreads;
    const i64 column = take_digit(owner, bands) * kTeamThreads + lane;
    for (i64 first = 0; first < rows; first += kTeamThreads) {
      const i64 slot = first + lane < rows ? slots[first + lane] : -1;
      const i64 hash = u64(slot) * 0x9e3779b97f4a7c15ull >> 40;
      u32 hits = __ballot_sync(kWholeTeam, slot >= 0 && (hash & (owners - 1)) == owner);
      for (; hits != 0; hits &= hits - 1) {
        const int hit = __ffs(hits) - 1;
        const i64 target = __shfl_sync(kWholeTeam, slot, hit);
        if (column < width)
          combine_into(to[target * width + column], updates[(first + hit) * width + column]);
      }
    }
  });
}
