#pragma once

#include <algorithm>
#include <cmath>

#include <headrace/node.h>

#include "core/fail.h"
#include "ops/nn/resize_grid.h"

// Positions are worked out in float, step for step as in TensorFlow: other rounding would at times
// pick other pixels.
namespace headrace::cpu {

/// Where the pixels of a crop lie along one axis of the image.
class CropAxis {
 public:
  /// `low` and `high` are fractions of the image.
  CropAxis(float low, float high, std::int64_t length, std::int64_t count)
      : last_(static_cast<float>(length - 1)),
        first_(count > 1 ? low * last_ : static_cast<float>(0.5 * (low + high) * last_)),
        step_(count > 1 ? (high - low) * last_ / static_cast<float>(count - 1) : 0),
        length_(length) {}

  bool is_inside(std::int64_t at) const { return position(at) >= 0 && position(at) <= last_; }
  PixelPair between(std::int64_t at) const { return pixels_around(position(at), length_); }
  std::int64_t nearest(std::int64_t at) const {
    return clamped_pixel(std::round(position(at)), length_);
  }

 private:
  float position(std::int64_t at) const { return first_ + static_cast<float>(at) * step_; }

  float last_;
  float first_;
  float step_;
  std::int64_t length_;
};

inline void check_crop_boxes(std::span<const float> boxes, std::span<const std::int32_t> indices,
                             std::int64_t batch) {
  for (const std::int32_t index : indices) {
    if (index < 0 || index >= batch) reject("box index {} is not in [0, {})", index, batch);
  }
  for (const float edge : boxes) {
    if (!std::isfinite(edge)) reject("a box has an edge at {}", edge);
  }
}

}  // namespace headrace::cpu
