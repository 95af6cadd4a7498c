#pragma once

#include <functional>
#include <optional>

#include "ops/cpu/image/resize_filters.h"

namespace headrace::cpu {

struct ImageFilter {
  AxisFilter rows;
  AxisFilter columns;
  /// If set, each row of the source is resized before rows are blended, and the result is
  /// multiplied by this.
  std::optional<float> area_factor = {};
  bool is_cubic = false;  // so that each pixel has four taps
};

/// Resizes NHWC images into `out`, which must not be empty.
void apply_filter(const KernelContext& context, const Tensor& given, const ImageFilter& filter,
                  std::span<float> out);

using FilterMaker = std::function<ImageFilter(const KernelContext&, const ResizedAxis& rows,
                                              const ResizedAxis& columns)>;

/// For a ResizeBicubic or its gradient.
FilterMaker bicubic_filter_maker(const Node& node);
/// For a ScaleAndTranslate or its gradient, whose inputs 2 and 3 are the scale and the translation.
FilterMaker scaling_filter_maker(const Node& node);

}  // namespace headrace::cpu
