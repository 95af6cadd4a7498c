// LogSoftmax and the cross entropies, on rows of T. A block takes one row at a time.

struct Rows {
  i64 count;
  i64 length;
};

template <class Visit>
__device__ inline void for_each_class(i64 length, Visit visit) {
  for (i64 i = threadIdx.x; i < length; i += kBlockThreads) visit(i);
}

__device__ inline Wide block_sum(Wide value) {
  return combine_across<kBlockThreads>(value, [](Wide a, Wide b) { return a + b; });
}

/// What normalizes a row of logits. Every thread of the block must make it.
struct RowNorm {
  __device__ RowNorm(const T* logits, i64 length) : largest(kLowest) {
    for_each_class(length, [&](i64 i) { largest = fmax(largest, widen(logits[i])); });
    largest = combine_across<kBlockThreads>(largest, [](Wide a, Wide b) { return fmax(a, b); });
    // Where one logit leads by far, the log of the total lies in what the rest add to its 1.
    Wide leaders = 0, rest = 0;
    for_each_class(length, [&](i64 i) {
      const Wide gap = widen(logits[i]) - largest;
      leaders += gap == 0 ? 1 : 0;
      rest += gap == 0 ? 0 : exp(gap);
    });
    leaders = block_sum(leaders);
    // Only a row of nothing but -inf and NaN can lack a leader.
    rest = leaders == 0 ? Wide(bit_cast<float>(0x7fc00000u)) : block_sum(rest) + (leaders - 1);
    total = 1 + rest;
    log_total = log1p(rest);
  }

  __device__ Wide probability(T logit) const { return exp(widen(logit) - largest) / total; }
  __device__ Wide surprise(T logit) const { return log_total - (widen(logit) - largest); }

  Wide largest;
  Wide total;
  Wide log_total;
};

extern "C" __global__ void log_softmax(const T* __restrict__ logits, T* __restrict__ out,
                                       Rows rows) {
  for (i64 row = blockIdx.x; row < rows.count; row += gridDim.x) {
    const i64 first = row * rows.length;
    const RowNorm norm(logits + first, rows.length);
    for_each_class(rows.length, [&](i64 i) {
      narrow(widen(logits[first + i]) - norm.largest - norm.log_total, out[first + i]);
    });
  }
}

extern "C" __global__ void dense_entropy(const T* __restrict__ logits, const T* __restrict__ labels,
                                         T* __restrict__ losses, T* __restrict__ gradients,
                                         Rows rows) {
  for (i64 row = blockIdx.x; row < rows.count; row += gridDim.x) {
    const i64 first = row * rows.length;
    const RowNorm norm(logits + first, rows.length);
    Wide loss = 0;
    for_each_class(rows.length, [&](i64 i) {
      const Wide label = widen(labels[first + i]);
      loss += label * norm.surprise(logits[first + i]);
      narrow(norm.probability(logits[first + i]) - label, gradients[first + i]);
    });
    loss = block_sum(loss);
    if (threadIdx.x == 0) narrow(loss, losses[row]);
  }
}

extern "C" __global__ void sparse_entropy(const T* __restrict__ logits,
                                          const Label* __restrict__ labels, T* __restrict__ losses,
                                          T* __restrict__ gradients, Rows rows,
                                          int* has_bad_label) {
  for (i64 row = blockIdx.x; row < rows.count; row += gridDim.x) {
    const i64 first = row * rows.length;
    const i64 label = labels[row];
    const RowNorm norm(logits + first, rows.length);
    for_each_class(rows.length, [&](i64 i) {
      narrow(norm.probability(logits[first + i]) - (i == label ? 1 : 0), gradients[first + i]);
    });
    if (threadIdx.x != 0) continue;
    const bool is_class = label >= 0 && label < rows.length;
    if (!is_class) *has_bad_label = 1;
    narrow(is_class ? norm.surprise(logits[first + label]) : Wide(0), losses[row]);
  }
}
