#pragma once

#include <headrace/tensor.h>

#include "ops/cpu/nn/lane_sampler.h"

namespace headrace::cpu {

/// Interpolates along the rows of a batch of images and then between rows. It keeps the last two
/// rows, which enlarging needs again and again.
class BilinearSampler {
 public:
  /// `scale` multiplies the pixels first, which must then be bytes.
  BilinearSampler(const Tensor& images, std::int64_t most_columns, float scale = 1);

  /// `lanes`, if given, has been planned for them.
  void set_columns(std::span<const PixelPair> columns, const LaneSampler* lanes = nullptr);
  void write_row(std::int64_t image, const PixelPair& rows, float* __restrict out);

 private:
  const float* sampled(std::int64_t row);
  const float* as_floats(std::int64_t row);
  void sample_pixels(const float* __restrict row, float* __restrict out) const;

  const Tensor& images_;
  float scale_;
  std::int64_t channels_;
  std::int64_t row_length_;
  std::int64_t stride_;
  Tensor scratch_;
  float* memory_;
  std::span<const PixelPair> columns_;
  const LaneSampler* lanes_ = nullptr;
  std::array<std::int64_t, 2> held_ = {-1, -1};
};

}  // namespace headrace::cpu
