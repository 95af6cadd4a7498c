// Attention on floats. A block takes kRows queries of one head, and keeps their scores in shared
// memory. Keys and values are read kLanes adjacent elements at a time. `Before` and `After` list
// the steps on each side of the softmax.

constexpr int kBatchAxes = 4;
constexpr int kMostOperands = 8;
constexpr int kKeyThreads = 8;  // share the sum for one key

/// As in ops/nn/attention.h.
enum Step { kMul, kRealDiv, kAdd, kSub, kKeepIf, kReplaceIf, kReplaceNan };

struct Head {
  i64 position[kBatchAxes];
};

/// A batch of matrices. A stride is 0 along an axis that is broadcast.
struct Strided {
  template <class Element>
  __device__ Element* row(const Head& head, i64 index) const {
    i64 offset = index * row_stride;
#pragma unroll
    for (int axis = 0; axis < kBatchAxes; ++axis)
      offset += head.position[axis] * batch_strides[axis];
    return static_cast<Element*>(data) + offset;
  }

  void* data;
  i64 batch_strides[kBatchAxes];
  i64 row_stride;
  i64 col_stride;
};

struct Problem {
  i64 batch[kBatchAxes];
  i64 rows;
  int depth;
  int key_count;
  int width;
  Strided queries;
  Strided keys;
  Strided values;
  Strided out;
  Strided operands[kMostOperands];
};

__device__ constexpr int operand_count(int step) {
  return step == kKeepIf || step == kReplaceIf ? 2 : 1;
}

/// Takes the steps, whose operands start at `kFirst`, on one score.
template <int kFirst, int kStep, int... kRest>
__device__ inline float after_steps(Steps<kStep, kRest...>, float x, const Problem& problem,
                                    const Head& head, i64 row, int key) {
  constexpr int kNext = kFirst + operand_count(kStep);
  const Strided& operand = problem.operands[kNext - 1];
  const float y = operand.row<const float>(head, row)[key * operand.col_stride];
  if constexpr (kStep == kKeepIf || kStep == kReplaceIf) {
    const Strided& mask = problem.operands[kFirst];
    const bool is_set = mask.row<const u8>(head, row)[key * mask.col_stride] != 0;
    x = is_set == (kStep == kKeepIf) ? x : y;
  } else if constexpr (kStep == kReplaceNan) {
    x = x != x ? y : x;
  } else {
    x = kStep == kMul ? x * y : kStep == kRealDiv ? x / y : kStep == kAdd ? x + y : x - y;
  }
  if constexpr (sizeof...(kRest) > 0)
    x = after_steps<kNext>(Steps<kRest...>(), x, problem, head, row, key);
  return x;
}
template <int kFirst>
__device__ inline float after_steps(Steps<>, float x, const Problem&, const Head&, i64, int) {
  return x;
}

__device__ inline void find_scores(const Problem& problem, const Head& head, const float* queries,
                                   float* scores) {
  const float* const keys = problem.keys.row<const float>(head, 0);
  const int lane = threadIdx.x % kKeyThreads;
  // All threads take each turn, since all take part in a shuffle.
  for (int first = 0; first < problem.key_count; first += kBlockThreads / kKeyThreads) {
    const int key = first + threadIdx.x / kKeyThreads;
    const bool is_key = key < problem.key_count;
    float sums[kRows] = {};
#pragma unroll 2
    for (int at = lane * kLanes; is_key && at < problem.depth; at += kKeyThreads * kLanes) {
      const Pack<float, kLanes> part =
          load<kLanes>(keys + key * problem.keys.col_stride + at * problem.keys.row_stride);
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const Pack<float, kLanes> query = load<kLanes>(queries + r * problem.depth + at);
#pragma unroll
        for (int k = 0; k < kLanes; ++k) sums[r] = fmaf(query.at[k], part.at[k], sums[r]);
      }
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const float score =
          combine_across<kKeyThreads>(sums[r], [](float a, float b) { return a + b; });
      if (is_key && lane == 0) scores[r * problem.key_count + key] = score;
    }
  }
}

/// Each thread keeps to scores of its own. A NaN escapes the maximum, but spreads through the sum.
__device__ inline void weigh(const Problem& problem, const Head& head, i64 row, float* scores) {
  constexpr int kRowThreads = kBlockThreads / kRows;
  const int first = threadIdx.x % kRowThreads;
  float largest = bit_cast<float>(0xff800000u);
  for (int key = first; key < problem.key_count; key += kRowThreads) {
    scores[key] = after_steps<0>(Before(), scores[key], problem, head, row, key);
    largest = fmaxf(largest, scores[key]);
  }
  largest = combine_across<kRowThreads>(largest, [](float a, float b) { return fmaxf(a, b); });
  float total = 0;
  for (int key = first; key < problem.key_count; key += kRowThreads)
    total += scores[key] = expf(scores[key] - largest);
  const float scale =
      1 / combine_across<kRowThreads>(total, [](float a, float b) { return a + b; });
  for (int key = first; key < problem.key_count; key += kRowThreads)
    scores[key] =
        after_steps<kOperandsBefore>(After(), scores[key] * scale, problem, head, row, key);
}

/// The keys are dealt out to `slices` groups of threads. `parts` is [slice, row, column].
__device__ inline void sum_values(const Problem& problem, const Head& head, const float* weights,
                                  int slices, float* parts) {
  const int packs = problem.width / kLanes;
  const int slice = threadIdx.x / packs;
  const int col = threadIdx.x % packs * kLanes;
  if (slice >= slices) return;
  const float* const values =
      problem.values.row<const float>(head, 0) + col * problem.values.col_stride;
  Pack<float, kLanes> sums[kRows] = {};
#pragma unroll 4
  for (int key = slice; key < problem.key_count; key += slices) {
    const Pack<float, kLanes> value = load<kLanes>(values + key * problem.values.row_stride);
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const float weight = weights[r * problem.key_count + key];
#pragma unroll
      for (int k = 0; k < kLanes; ++k) sums[r].at[k] = fmaf(weight, value.at[k], sums[r].at[k]);
    }
  }
#pragma unroll
  for (int r = 0; r < kRows; ++r)
    store<kLanes>(parts + (slice * kRows + r) * problem.width + col, sums[r]);
}

/// Needs shared memory for kRows rows of depth + key_count floats. Neither the depth nor the width
/// may be over kBlockThreads.
extern "C" __global__ void __launch_bounds__(kBlockThreads) attend(Problem problem) {
  extern __shared__ Pack<float, 4> row_memory[];
  __shared__ Pack<float, kLanes> part_memory[kRows * kBlockThreads];
  float* const queries = reinterpret_cast<float*>(row_memory);
  float* const scores = queries + kRows * problem.depth;
  float* const parts = reinterpret_cast<float*>(part_memory);

  i64 rest = blockIdx.x;
  const i64 first_row = take_digit(rest, (problem.rows + kRows - 1) / kRows) * kRows;
  Head head;
#pragma unroll
  for (int axis = kBatchAxes - 1; axis >= 0; --axis)
    head.position[axis] = take_digit(rest, problem.batch[axis]);
  // Rows past the end repeat the last one, and are not stored.
  const auto row_of = [&](int r) {
    return first_row + r < problem.rows ? first_row + r : problem.rows - 1;
  };

  for (int at = threadIdx.x; at < kRows * problem.depth; at += kBlockThreads)
    queries[at] = problem.queries.row<const float>(
        head, row_of(at / problem.depth))[at % problem.depth * problem.queries.col_stride];
  __syncthreads();
  find_scores(problem, head, queries, scores);
  __syncthreads();
  const int own_row = threadIdx.x / (kBlockThreads / kRows);
  weigh(problem, head, row_of(own_row), scores + own_row * problem.key_count);
  __syncthreads();
  const int slices = min(kBlockThreads / (problem.width / kLanes), problem.key_count);
  sum_values(problem, head, scores, slices, parts);
  __syncthreads();
  for (int at = threadIdx.x; at < kRows * problem.width; at += kBlockThreads) {
    float sum = 0;
    for (int slice = 0; slice < slices; ++slice) sum += parts[slice * kRows * problem.width + at];
    const i64 row = first_row + at / problem.width;
    if (row < problem.rows) problem.out.row<float>(head, row)[at % problem.width] = sum;
  }
}
