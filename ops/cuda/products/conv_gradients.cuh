// The gradients of convolutions of images of T. Each result gathers its terms in a fixed order.
// A matrix of patches is [group, pixel of the output, tap, channel of the group].

struct Patches {
  i64 pixels;
  i64 taps;
  i64 group_channels;
};

/// Gives each element of the images the sum of the gradients of the patches that hold it.
extern "C" __global__ void sum_patches(const Wide* __restrict__ patches, T* __restrict__ images,
                                       i64 count, Windows windows, Patches sizes) {
  for_each_index(count, [&](i64 index) {
    const Place at = windows.input().place(index);
    i64 group = at.channel;
    const i64 channel = take_digit(group, sizes.group_channels);
    Wide sum = 0;
    for_each_reader(windows, at, [&](i64 row, i64 col, i64 tap) {
      const i64 pixel = (at.image * windows.rows.output + row) * windows.cols.output + col;
      sum += patches[((group * sizes.pixels + pixel) * sizes.taps + tap) * sizes.group_channels +
                     channel];
    });
    narrow(sum, images[index]);
  });
}

extern "C" __global__ void take_patches(const T* __restrict__ images, T* __restrict__ patches,
                                        i64 count, Windows windows, Patches sizes) {
  for_each_index(count, [&](i64 index) {
    i64 rest = index;
    const i64 channel = take_digit(rest, sizes.group_channels);
    const i64 col_tap = take_digit(rest, windows.cols.taps);
    const i64 row_tap = take_digit(rest, windows.rows.taps);
    i64 image = take_digit(rest, sizes.pixels);
    const i64 col = windows.cols.position(take_digit(image, windows.cols.output), col_tap);
    const i64 row = windows.rows.position(take_digit(image, windows.rows.output), row_tap);
    T value = {};
    if (windows.rows.holds(row) && windows.cols.holds(col))
      value =
          images[windows.input().index({image, row, col, rest * sizes.group_channels + channel})];
    patches[index] = value;
  });
}

extern "C" __global__ void depthwise_back(const T* __restrict__ gradient,
                                          const T* __restrict__ filter, T* __restrict__ images,
                                          i64 count, Windows windows) {
  const i64 multiplier = quotient(windows.output_channels, windows.channels);
  for_each_index(count, [&](i64 index) {
    const Place at = windows.input().place(index);
    Wide sum = 0;
    for_each_reader(windows, at, [&](i64 row, i64 col, i64 tap) {
      for (i64 channel = at.channel * multiplier; channel < (at.channel + 1) * multiplier;
           ++channel) {
        sum = fma(widen(gradient[windows.output().index({at.image, row, col, channel})]),
                  widen(filter[tap * windows.output_channels + channel]), sum);
      }
    });
    narrow(sum, images[index]);
  });
}

/// Each part has the filter's shape, and is summed over `run` of the `pixels` of the output.
extern "C" __global__ void depthwise_filter_parts(const T* __restrict__ images,
                                                  const T* __restrict__ gradient,
                                                  Wide* __restrict__ parts, i64 count,
                                                  Windows windows, i64 pixels, i64 run) {
  const i64 multiplier = quotient(windows.output_channels, windows.channels);
  for_each_index(count, [&](i64 index) {
    i64 part = index;
    const i64 output_channel = take_digit(part, windows.output_channels);
    const i64 col_tap = take_digit(part, windows.cols.taps);
    const i64 row_tap = take_digit(part, windows.rows.taps);
    const i64 channel = quotient(output_channel, multiplier);
    Wide sum = 0;
    for (i64 pixel = part * run; pixel < (part + 1) * run && pixel < pixels; ++pixel) {
      i64 image = pixel;
      const i64 at_col = take_digit(image, windows.cols.output);
      const i64 at_row = take_digit(image, windows.rows.output);
      const i64 row = windows.rows.position(at_row, row_tap);
      const i64 col = windows.cols.position(at_col, col_tap);
      if (!windows.rows.holds(row) || !windows.cols.holds(col)) continue;
      sum = fma(widen(images[windows.input().index({image, row, col, channel})]),
                widen(gradient[windows.output().index({image, at_row, at_col, output_channel})]),
                sum);
    }
    parts[index] = sum;
  });
}

extern "C" __global__ void sum_parts(const Wide* __restrict__ parts, T* __restrict__ out, i64 count,
                                     i64 part_count) {
  for_each_index(count, [&](i64 index) {
    Wide sum = 0;
    for (i64 part = 0; part < part_count; ++part) sum += parts[part * count + index];
    narrow(sum, out[index]);
  });
}
