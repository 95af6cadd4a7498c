#pragma once

#include <span>

#include <headrace/kernel.h>

#include "ops/cpu/base/pooled_vector.h"

// The weights with which each pixel of a resized axis blends those of its source. They are worked
// out in float as TensorFlow does, since other rounding would at times pick other pixels.
namespace headrace::cpu {

class AxisFilter {
 public:
  struct Tap {
    std::int64_t pixel;
    float weight;
  };

  explicit AxisFilter(std::int64_t length) { ends_.reserve(length + 1); }

  void add_tap(std::int64_t pixel, float weight) { taps_.push_back({pixel, weight}); }
  /// Scales the taps of the unfinished pixel to a sum of 1.
  void normalize();
  void finish_pixel() { ends_.push_back(taps_.size()); }

  std::span<const Tap> taps_of(std::int64_t at) const {
    return {taps_.data() + ends_[at], taps_.data() + ends_[at + 1]};
  }
  std::int64_t length() const { return std::ssize(ends_) - 1; }
  std::int64_t tap_count() const { return std::ssize(taps_); }

 private:
  PooledVector<Tap> taps_;
  PooledVector<std::size_t> ends_ = {0};
};

struct ResizedAxis {
  /// How many pixels of the source one of the result spans.
  float step(bool aligns_corners) const {
    const int ends = aligns_corners && to > 1 ? 1 : 0;
    return static_cast<float>(from - ends) / static_cast<float>(to - ends);
  }

  std::int64_t from;
  std::int64_t to;
  Cancellation& cancellation;
};

struct SamplingWindow {
  /// Of a node's `kernel_type`.
  static SamplingWindow of(const Node& node);

  float radius;
  float (*weight)(float distance);
};

/// The weights add up to the step.
AxisFilter area_filter(const ResizedAxis& axis, bool aligns_corners);
AxisFilter bicubic_filter(const ResizedAxis& axis, bool aligns_corners, bool has_half_pixels);
AxisFilter windowed_filter(const ResizedAxis& axis, const SamplingWindow& window, float scale,
                           float translation, bool antialiases);

}  // namespace headrace::cpu
