// The geometry of windows that slide over images.

/// As in ops/shapes/nn_shapes.h.
struct Sweep {
  __device__ i64 position(i64 at, i64 tap) const {
    return at * stride - pad_before + tap * dilation;
  }
  __device__ bool holds(i64 position) const { return u64(position) < u64(input); }

  i64 input;
  i64 taps;
  i64 stride;
  i64 dilation;
  i64 pad_before;
  i64 output;
};

struct Place {
  i64 image;
  i64 row;
  i64 col;
  i64 channel;
};

/// Where the elements of a dense batch of images lie.
struct Layout {
  __device__ Place place(i64 index) const {
    Place found;
    if (!channels_first) found.channel = take_digit(index, channels);
    found.col = take_digit(index, cols);
    found.row = take_digit(index, rows);
    if (channels_first) found.channel = take_digit(index, channels);
    found.image = index;
    return found;
  }
  __device__ i64 index(const Place& at) const {
    return channels_first ? ((at.image * channels + at.channel) * rows + at.row) * cols + at.col
                          : ((at.image * rows + at.row) * cols + at.col) * channels + at.channel;
  }

  i64 rows;
  i64 cols;
  i64 channels;
  bool channels_first;
};

struct Windows {
  __device__ Layout input() const {
    return {rows.input, cols.input, channels, channels_first != 0};
  }
  __device__ Layout output() const {
    return {rows.output, cols.output, output_channels, channels_first != 0};
  }

  Sweep rows;
  Sweep cols;
  i64 channels;
  i64 output_channels;
  i64 channels_first;
};

/// Of numbers that are not negative.
__device__ inline i64 quotient(i64 number, i64 divisor) {
  take_digit(number, divisor);
  return number;
}

/// Calls `visit(at, tap)` for each window, in order, that has a tap on this position of the input.
template <class Visit>
__device__ inline void for_each_reader(const Sweep& axis, i64 position, Visit visit) {
  const i64 padded = position + axis.pad_before;
  const i64 earliest = padded - (axis.taps - 1) * axis.dilation;
  i64 at = earliest <= 0 ? 0 : quotient(earliest + axis.stride - 1, axis.stride);
  for (; at < axis.output && at * axis.stride <= padded; ++at) {
    i64 tap = padded - at * axis.stride;
    if (axis.dilation == 1 || take_digit(tap, axis.dilation) == 0) visit(at, tap);
  }
}

/// The same over both axes: `visit(row, col, tap)` gets a pixel of the output, and a tap counted
/// row by row.
template <class Visit>
__device__ inline void for_each_reader(const Windows& windows, const Place& at, Visit visit) {
  for_each_reader(windows.rows, at.row, [&](i64 row, i64 row_tap) {
    for_each_reader(windows.cols, at.col, [&](i64 col, i64 col_tap) {
      visit(row, col, row_tap * windows.cols.taps + col_tap);
    });
  });
}
