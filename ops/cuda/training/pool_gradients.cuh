// The gradients of pools of images of T. An element gathers from its windows in the CPU's order.

/// The part of a window that is not padding.
struct Span {
  __device__ Span(const Sweep& axis, i64 at)
      : begin(max(axis.position(at, 0), i64(0))),
        end(min(axis.position(at, axis.taps), axis.input)) {}

  i64 begin;
  i64 end;
};

/// A window's gradient goes to the first of its largest elements.
extern "C" __global__ void max_pool_back(const T* __restrict__ images,
                                         const T* __restrict__ gradient, T* __restrict__ out,
                                         i64 count, Windows windows) {
  for_each_index(count, [&](i64 index) {
    const Place at = windows.input().place(index);
    Wide sum = 0;
    for_each_reader(windows, at, [&](i64 row, i64 col, i64) {
      const Span rows(windows.rows, row), cols(windows.cols, col);
      i64 winner = windows.input().index({at.image, rows.begin, cols.begin, at.channel});
      Wide best = widen(images[winner]);
      for (i64 i = rows.begin; i < rows.end; ++i) {
        for (i64 j = cols.begin; j < cols.end; ++j) {
          const i64 rival = windows.input().index({at.image, i, j, at.channel});
          const Wide value = widen(images[rival]);
          winner = best < value ? rival : winner;
          best = best < value ? value : best;
        }
      }
      if (winner == index)
        sum += widen(gradient[windows.output().index({at.image, row, col, at.channel})]);
    });
    narrow(sum, out[index]);
  });
}

extern "C" __global__ void average_pool_back(const T* __restrict__ gradient, T* __restrict__ out,
                                             i64 count, Windows windows) {
  for_each_index(count, [&](i64 index) {
    const Place at = windows.input().place(index);
    Wide sum = 0;
    for_each_reader(windows, at, [&](i64 row, i64 col, i64) {
      const Span rows(windows.rows, row), cols(windows.cols, col);
      const Wide share = 1 / Wide((rows.end - rows.begin) * (cols.end - cols.begin));
      sum += widen(gradient[windows.output().index({at.image, row, col, at.channel})]) * share;
    });
    narrow(sum, out[index]);
  });
}
