// What cuDNN lacks, for images of T.

/// Either format as [outer, rows, cols, inner]: `inner` is 1 if the channels come first.
struct Planes {
  Sweep rows;
  Sweep cols;
  i64 inner;
};

/// The window of one element of the output.
struct Patch {
  __device__ Patch(const Planes& planes, i64 index) {
    const i64 channel = take_digit(index, planes.inner);
    col = take_digit(index, planes.cols.output) * planes.cols.stride - planes.cols.pad_before;
    row = take_digit(index, planes.rows.output) * planes.rows.stride - planes.rows.pad_before;
    origin = index * planes.rows.input * planes.cols.input * planes.inner + channel;
  }

  i64 row;
  i64 col;
  i64 origin;  // of its plane in the input
};

/// Visits the values in a window that is not dilated, and not its padding.
template <class Visit>
__device__ inline void for_each_tap(const T* image, const Planes& planes, i64 index, Visit visit) {
  const Patch patch(planes, index);
  const auto end = [](const Sweep& axis, i64 first) {
    return first + axis.taps < axis.input ? first + axis.taps : axis.input;
  };
  for (i64 row = patch.row < 0 ? 0 : patch.row; row < end(planes.rows, patch.row); ++row) {
    for (i64 col = patch.col < 0 ? 0 : patch.col; col < end(planes.cols, patch.col); ++col)
      visit(image[patch.origin + (row * planes.cols.input + col) * planes.inner]);
  }
}

/// The window has one tap.
extern "C" __global__ void pad(const T* image, T* out, i64 count, Planes planes) {
  for_each_index(count, [&](i64 index) {
    T value = {};
    for_each_tap(image, planes, index, [&](T tap) { value = tap; });
    out[index] = value;
  });
}

/// The lowest finite number of the type itself: a float's would round to a half's -inf.
template <class Number>
__device__ inline Number lowest_of(Number) {
  return Number(kLowest);
}
__device__ inline Float16 lowest_of(Float16) { return {0xfbff}; }
__device__ inline BFloat16 lowest_of(BFloat16) { return {0xff7f}; }

extern "C" __global__ void max_pool(const T* image, T* out, i64 count, Planes planes) {
  for_each_index(count, [&](i64 index) {
    Wide best = widen(lowest_of(T()));
    for_each_tap(image, planes, index, [&](T tap) {
      const Wide value = widen(tap);
      if (value > best || value != value) best = value;
    });
    narrow(best, out[index]);
  });
}

extern "C" __global__ void average_pool(const T* image, T* out, i64 count, Planes planes) {
  for_each_index(count, [&](i64 index) {
    Wide sum = 0;
    i64 taps = 0;
    for_each_tap(image, planes, index, [&](T tap) {
      sum += widen(tap);
      ++taps;
    });
    narrow(Wide(sum / Wide(taps)), out[index]);
  });
}
