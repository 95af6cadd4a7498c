// ArgMax or ArgMin, by kIsMax, of T into Index. The first extreme wins and a NaN never does, so the
// result is the same in any order.

struct alignas(16) Candidate {
  Wide value;
  i64 index;
};

__device__ inline Candidate better(Candidate best, Candidate other) {
  const bool wins = kIsMax ? other.value > best.value : other.value < best.value;
  return wins || (other.value == best.value && other.index < best.index) ? other : best;
}

/// The middle axis of [outer, length, inner] is searched, in `parts` that interleave. A block's
/// threads lie as [any, depth, width] over those axes.
struct Search {
  i64 outer;
  i64 length;
  i64 inner;
  i64 parts;
  i64 depth;
  i64 width;
};

/// Writes `indices`, or with several parts `partial`, as [outer, parts, inner].
template <class Read>
__device__ inline void search(Search shape, Read read, Candidate* partial, Index* indices) {
  __shared__ Candidate found[kLaunchThreads];
  const int thread = threadIdx.x;
  const int width = int(shape.width);
  const int depth = int(shape.depth);
  const int level = thread / width % depth;
  const int groups = kLaunchThreads / (width * depth);
  const i64 bands = (shape.inner + width - 1) / width;
  const i64 tasks = shape.outer * shape.parts * bands;
  for (i64 first = i64(blockIdx.x) * groups; first < tasks; first += i64(gridDim.x) * groups) {
    i64 row = first + thread / (width * depth);
    const i64 col = take_digit(row, bands) * width + thread % width;
    const i64 part = take_digit(row, shape.parts);
    const bool is_inside = row < shape.outer && col < shape.inner;
    Candidate best = {kIsMax ? kLowest : kHighest, 0};
    if (is_inside) {
#pragma unroll 4
      for (i64 i = part * depth + level; i < shape.length; i += shape.parts * depth)
        best = better(best, read((row * shape.length + i) * shape.inner + col, i));
    }
    for (int half = depth / 2; half > 0; half /= 2) {
      if (level >= half && level < 2 * half) found[thread] = best;
      __syncthreads();
      if (level < half) best = better(best, found[thread + half * width]);
    }
    __syncthreads();
    if (!is_inside || level != 0) continue;
    if (shape.parts == 1) {
      indices[row * shape.inner + col] = Index(best.index);
    } else {
      partial[(row * shape.parts + part) * shape.inner + col] = best;
    }
  }
}

extern "C" __global__ void search_values(const T* values, Search shape, Candidate* partial,
                                         Index* indices) {
  search(
      shape, [=](i64 at, i64 index) { return Candidate{widen(values[at]), index}; }, partial,
      indices);
}

extern "C" __global__ void search_candidates(const Candidate* candidates, Search shape,
                                             Candidate* partial, Index* indices) {
  search(shape, [=](i64 at, i64) { return candidates[at]; }, partial, indices);
}
