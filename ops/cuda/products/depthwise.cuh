// Depthwise convolution of images of T. A thread computes kLanes channels, which is 1 unless they
// are adjacent and there is one output for each. kTaps is the side of the filter, or 0 for any.

/// As on the CPU, an output is one chain of fused multiply-adds, over the padding too.
extern "C" __global__ void depthwise(const T* __restrict__ images, const T* __restrict__ filter,
                                     T* __restrict__ out, i64 packs, Windows windows) {
  const i64 row_taps = kTaps > 0 ? kTaps : windows.rows.taps;
  const i64 col_taps = kTaps > 0 ? kTaps : windows.cols.taps;
  const i64 multiplier = kLanes > 1 ? 1 : quotient(windows.output_channels, windows.channels);
  for_each_index(packs, [&](i64 pack) {
    const Place at = windows.output().place(pack * kLanes);
    const i64 channel = kLanes > 1 ? at.channel : quotient(at.channel, multiplier);
    Wide sums[kLanes] = {};
#pragma unroll
    for (i64 i = 0; i < row_taps; ++i) {
      const i64 row = windows.rows.position(at.row, i);
#pragma unroll
      for (i64 j = 0; j < col_taps; ++j) {
        const i64 col = windows.cols.position(at.col, j);
        Pack<T, kLanes> values = {};
        if (windows.rows.holds(row) && windows.cols.holds(col))
          values = load<kLanes>(images + windows.input().index({at.image, row, col, channel}));
        const Pack<T, kLanes> weights =
            load<kLanes>(filter + (i * col_taps + j) * windows.output_channels + at.channel);
#pragma unroll
        for (int k = 0; k < kLanes; ++k)
          sums[k] = fma(widen(values.at[k]), widen(weights.at[k]), sums[k]);
      }
    }
    Pack<T, kLanes> result;
#pragma unroll
    for (int k = 0; k < kLanes; ++k) narrow(sums[k], result.at[k]);
    store<kLanes>(out + pack * kLanes, result);
  });
}
