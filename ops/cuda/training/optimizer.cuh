// One update of kVariables variables of T, by `apply_rule`.

/// A variable may be updated in place, and several may be the same one.
struct Update {
  const T* before[4];
  T* after[4];
  const T* scalars[6];
  const T* gradient;
};

/// Reads all of its elements before it writes any.
template <int kLanes>
__device__ inline void update_at(const Update& update, const Wide* scalars, i64 at) {
  const Pack<T, kLanes> gradient = load<kLanes>(update.gradient + at);
  Pack<T, kLanes> values[kVariables];
#pragma unroll
  for (int k = 0; k < kVariables; ++k) values[k] = load<kLanes>(update.before[k] + at);
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    Wide before[kVariables], after[kVariables];
#pragma unroll
    for (int k = 0; k < kVariables; ++k) before[k] = widen(values[k].at[lane]);
    apply_rule(scalars, widen(gradient.at[lane]), before, after);
#pragma unroll
    for (int k = 0; k < kVariables; ++k) narrow(after[k], values[k].at[lane]);
  }
#pragma unroll
  for (int k = 0; k < kVariables; ++k) store<kLanes>(update.after[k] + at, values[k]);
}

extern "C" __global__ void optimize(Update update, i64 count) {
  constexpr int kLanes = 16 / sizeof(T);
  Wide scalars[kScalars];
#pragma unroll
  for (int i = 0; i < kScalars; ++i) scalars[i] = widen(*update.scalars[i]);
  const i64 packs = count / kLanes;
  for_each_index(packs, [&](i64 pack) { update_at<kLanes>(update, scalars, pack * kLanes); });
  for_each_index(count % kLanes,
                 [&](i64 index) { update_at<1>(update, scalars, packs * kLanes + index); });
}
