#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "ops/cpu/base/pooled_vector.h"
#include "ops/nn/resize_grid.h"

namespace headrace::cpu {

/// Interpolates along a row a whole vector at a time, whatever the number of channels. The values
/// that one vector needs lie in a short window of the row, from which the processor picks them.
class LaneSampler {
 public:
  /// Values in a window. A row of floats needs this many more after it that can be read.
  static constexpr std::int64_t kWindow = 64;

  /// False where the processor cannot pick fast, or the windows would be too long.
  bool plan(std::span<const PixelPair> columns, std::int64_t channels);

  /// These write whole vectors, so `out` needs room to spare.
  void sample(const float* row, float* out) const;
  /// Of the row's bytes times `scale`.
  void sample(std::span<const std::uint8_t> row, float scale, float* out) const;

 private:
  static constexpr int kLanes = 16;
  struct Group {
    std::array<std::int32_t, kLanes> lower;  // within the window
    std::array<std::int32_t, kLanes> upper;
    std::array<float, kLanes> weights;
  };

  PooledVector<Group> groups_;
  PooledVector<std::int64_t> starts_;  // of their windows
};

}  // namespace headrace::cpu
