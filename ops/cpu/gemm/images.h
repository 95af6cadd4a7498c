#pragma once

#include "core/dispatch.h"
#include "ops/cpu/base/transpose.h"
#include "ops/shapes/nn_shapes.h"

// Convolutions and pools work on NHWC images in float or wider.
namespace headrace::cpu {

inline Tensor working_image(const KernelContext& context, const Window& window, int input) {
  Tensor image = cast(context.input(input), widened(context.input(input).dtype()));
  if (window.channels_first()) return transposed(context, image, {0, 2, 3, 1});
  return image;
}

inline void output_image(KernelContext& context, const Window& window, const Tensor& image,
                         DType dtype) {
  context.set_output(
      0, cast(window.channels_first() ? transposed(context, image, {0, 3, 1, 2}) : image, dtype));
}

inline std::int64_t output_pixels(const ImageSweep& sweep) {
  return sweep.batch * sweep.rows.output * sweep.cols.output;
}

/// The taps of an axis that are not over padding, at one position of the output.
struct InnerTaps {
  InnerTaps(const Sweep& axis, std::int64_t at) : end(axis.taps) {
    const std::int64_t first = axis.position(at, 0);
    const auto taps_in = [&](std::int64_t length) {
      return axis.dilation == 1 ? length : (length + axis.dilation - 1) / axis.dilation;
    };
    if (first < 0) begin = std::min(axis.taps, taps_in(-first));
    if (axis.position(at, axis.taps - 1) >= axis.input)
      end = std::max(begin, taps_in(axis.input - first));
  }
  std::int64_t count() const { return end - begin; }

  std::int64_t begin = 0;
  std::int64_t end;
};

/// The part of one output pixel's window that lies inside its image.
struct InnerWindow {
  /// Calls `visit(tap, input_pixel)`. Both count in row-major order, the latter through the batch.
  template <class Visit>
  void for_each_tap(const Visit& visit) const {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const std::int64_t line = corner + row * sweep.rows.dilation * sweep.cols.input;
      for (std::int64_t col = cols.begin; col < cols.end; ++col)
        visit(row * sweep.cols.taps + col, line + col * sweep.cols.dilation);
    }
  }
  std::int64_t size() const { return rows.count() * cols.count(); }

  const ImageSweep& sweep;
  std::int64_t pixel;   // of the output
  std::int64_t corner;  // the input pixel under the first tap, were it inside
  InnerTaps rows;
  InnerTaps cols;
};

/// Calls `visit` with the InnerWindow of each output pixel from `begin` to `end`.
template <class Visit>
void for_each_window(const ImageSweep& sweep, std::int64_t begin, std::int64_t end,
                     const Visit& visit) {
  if (begin >= end) return;
  std::int64_t col = begin % sweep.cols.output;
  std::int64_t row = begin / sweep.cols.output % sweep.rows.output;
  std::int64_t image = begin / sweep.cols.output / sweep.rows.output;
  for (std::int64_t pixel = begin; pixel < end; col = 0) {
    const InnerTaps rows(sweep.rows, row);
    const std::int64_t line =
        (image * sweep.rows.input + sweep.rows.position(row, 0)) * sweep.cols.input;
    for (; col < sweep.cols.output && pixel < end; ++col, ++pixel) {
      visit(InnerWindow{sweep, pixel, line + sweep.cols.position(col, 0), rows,
                        InnerTaps(sweep.cols, col)});
    }
    if (++row == sweep.rows.output) {
      row = 0;
      ++image;
    }
  }
}

/// Visits all windows in order, for work that writes to the pixels under them. The windows of one
/// image overlap, so threads take different images.
template <class Visit>
void for_each_window_by_image(const KernelContext& context, const ImageSweep& sweep,
                              double ns_per_window, const Visit& visit) {
  constexpr double kRoundNs = 2e7;  // on one image, before the run may be cancelled
  if (sweep.batch == 0 || sweep.channels == 0) return;
  const std::int64_t per_image = sweep.rows.output * sweep.cols.output;
  const auto per_round = static_cast<std::int64_t>(kRoundNs / (1 + ns_per_window)) + 1;
  for (std::int64_t first = 0; first < per_image; first += per_round) {
    if (first > 0) context.cancellation().check(static_cast<std::int64_t>(kRoundNs));
    const std::int64_t last = std::min(per_image, first + per_round);
    context.parallel_for(sweep.batch, ns_per_window * static_cast<double>(last - first),
                         [&](std::int64_t begin, std::int64_t end) {
                           for (std::int64_t at = begin * per_image; at < end * per_image;
                                at += per_image)
                             for_each_window(sweep, at + first, at + last, visit);
                         });
  }
}

}  // namespace headrace::cpu
