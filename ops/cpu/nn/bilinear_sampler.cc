#include "ops/cpu/nn/bilinear_sampler.h"

#include "core/cast.h"
#include "core/elements.h"
#include "ops/cpu/base/pixel_quads.h"

namespace headrace::cpu {

BilinearSampler::BilinearSampler(const Tensor& images, std::int64_t most_columns, float scale)
    : images_(images),
      scale_(scale),
      channels_(images.shape()[3]),
      row_length_(images.shape()[2] * channels_),
      stride_((most_columns * channels_ / LaneSampler::kWindow + 2) * LaneSampler::kWindow),
      scratch_(DType::kFloat32, {2 * stride_ + row_length_ + LaneSampler::kWindow}),
      memory_(scratch_.mutable_values<float>().data()) {}

void BilinearSampler::set_columns(std::span<const PixelPair> columns, const LaneSampler* lanes) {
  columns_ = columns;
  lanes_ = lanes;
  held_ = {-1, -1};
}

void BilinearSampler::write_row(std::int64_t image, const PixelPair& rows, float* __restrict out) {
  const std::int64_t first = image * images_.shape()[1];
  const float* const top = sampled(first + rows.lower);
  const float* const bottom = sampled(first + rows.upper);
  const std::int64_t count = std::ssize(columns_) * channels_;
  const float weight = rows.weight;
  for (std::int64_t i = 0; i < count; ++i) out[i] = top[i] + (bottom[i] - top[i]) * weight;
}

/// Rows that are blended are neighbours, so one place for even rows and one for odd will do.
const float* BilinearSampler::sampled(std::int64_t row) {
  float* const place = memory_ + row % 2 * stride_;
  if (std::exchange(held_[row % 2], row) == row) return place;
  if (!lanes_) {
    sample_pixels(as_floats(row), place);
  } else if (images_.dtype() == DType::kUInt8) {
    lanes_->sample(images_.values<std::uint8_t>().subspan(row * row_length_, row_length_), scale_,
                   place);
  } else {
    lanes_->sample(as_floats(row), place);
  }
  return place;
}

/// With a window's worth after it that can be read.
const float* BilinearSampler::as_floats(std::int64_t row) {
  const void* const from = element_at(images_.data(), images_.dtype(), row * row_length_);
  const bool has_room = (row + 1) * row_length_ + LaneSampler::kWindow <= images_.size();
  if (images_.dtype() == DType::kFloat32 && has_room) return static_cast<const float*>(from);
  const std::span floats(memory_ + 2 * stride_, row_length_);
  cast_elements(images_.dtype(), from, DType::kFloat32, floats.data(), row_length_);
  std::fill_n(floats.data() + row_length_, LaneSampler::kWindow, 0);
  if (const float scale = scale_; scale != 1) {
    for (float& value : floats) value *= scale;
  }
  return floats.data();
}

void BilinearSampler::sample_pixels(const float* __restrict row, float* __restrict out) const {
  const std::int64_t channels = channels_;
  for (const PixelPair& column : columns_) {
    const float* const left = row + column.lower * channels;
    const float* const right = row + column.upper * channels;
    const float weight = column.weight;
    if (channels <= kQuadLanes) {
      store_quad(out, load_quad(left) + (load_quad(right) - load_quad(left)) * weight);
    } else {
      for (std::int64_t i = 0; i < channels; ++i) out[i] = left[i] + (right[i] - left[i]) * weight;
    }
    out += channels;
  }
}

}  // namespace headrace::cpu
