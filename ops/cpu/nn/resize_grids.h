#pragma once

#include <algorithm>
#include <cmath>

#include <headrace/node.h>

#include "core/fail.h"
#include "ops/cpu/nn/lane_sampler.h"

// Positions are worked out in float, step for step as in TensorFlow: other rounding would at times
// pick other pixels.
namespace headrace::cpu {

inline std::int64_t clamped_pixel(float whole, std::int64_t length) {
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(whole), 0, length - 1);
}

inline PixelPair pixels_around(float position, std::int64_t length) {
  const float below = std::floor(position);
  return {clamped_pixel(below, length), clamped_pixel(std::ceil(position), length),
          position - below};
}

/// Where the pixels of a resized image lie in its source.
class ResizeGrid {
 public:
  explicit ResizeGrid(const Node& node)
      : aligns_corners_(node.attr<bool>("align_corners")),
        has_half_pixels_(node.attr<bool>("half_pixel_centers")) {}

  PixelPair between(std::int64_t at, std::int64_t from, std::int64_t to) const {
    return pixels_around(position(at, from, to) - (has_half_pixels_ ? 0.5F : 0), from);
  }

  std::int64_t nearest(std::int64_t at, std::int64_t from, std::int64_t to) const {
    const float exact = position(at, from, to);
    return clamped_pixel(aligns_corners_ ? std::round(exact) : std::floor(exact), from);
  }

 private:
  float position(std::int64_t at, std::int64_t from, std::int64_t to) const {
    const int ends = aligns_corners_ && to > 1 ? 1 : 0;
    const float scale = static_cast<float>(from - ends) / static_cast<float>(to - ends);
    return (static_cast<float>(at) + (has_half_pixels_ ? 0.5F : 0)) * scale;
  }

  bool aligns_corners_;
  bool has_half_pixels_;
};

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
