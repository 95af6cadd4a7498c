#pragma once

#include <algorithm>
#include <cmath>

#include <headrace/node.h>

// Positions are worked out in float, step for step as in TensorFlow: other rounding would at times
// pick other pixels.
namespace headrace {

/// The two pixels that a position on one axis lies between.
struct PixelPair {
  std::int64_t lower = 0;
  std::int64_t upper = 0;
  float weight = 0;  // of the upper one
};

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

}  // namespace headrace
