#pragma once

#include <algorithm>
#include <cmath>

#include "ops/nn/resampling.h"

// Which inputs each output of a `_Resize` reads along one axis, and with what weights.
namespace headrace {

/// The weight of a sample at this distance, in Keys's cubic convolution with coefficient `a`.
inline double cubic_weight(double distance, double a) {
  const double d = std::abs(distance);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
}

inline double linear_weight(double distance) { return std::max(0.0, 1 - std::abs(distance)); }

/// One axis, with the part of it that a crop reads, from 0 to 1.
struct ResampledAxis : Resampling::Axis {
  double start = 0;
  double end = 1;
};

/// The axes that change, in the order in which they are resampled.
std::vector<ResampledAxis> resampled_axes(const Resampling& how, const Shape& input,
                                          const Tensor& roi, const Tensor& scales,
                                          const Tensor& sizes);

/// False for an output that a crop takes from outside.
bool lies_in_input(const Resampling& how, const ResampledAxis& axis, std::int64_t position);
std::int64_t nearest_source(const Resampling& how, const ResampledAxis& axis,
                            std::int64_t position);

/// For each output, `width` inputs and their weights.
struct ResampleTaps {
  ResampleTaps(const Resampling& how, const ResampledAxis& axis, DType dtype);

  std::int64_t width;
  Tensor places;
  Tensor weights;
};

}  // namespace headrace
