#include <cmath>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/pixel_quads.h"
#include "ops/image/image_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

enum class FillMode : std::uint8_t { kConstant, kNearest, kReflect, kWrap };

/// Where some adjacent pixels of the result lie along one axis of the source. Loops over all lanes
/// are vectorized.
struct SourcePositions {
  static constexpr int kLanes = 32;

  /// Brings those that are outside an axis of this length inside, unless the mode is kConstant.
  void fold(FillMode mode, float length) {
    if (mode == FillMode::kConstant) return;
    const float last = length - 1;
    if (mode == FillMode::kReflect && length > 1) {
      const float period = 2 * length;
      for (float& x : at) {
        const float near = x - period * std::trunc(x / period);
        const float if_before = near < -length ? near + period : -near - 1;
        const float if_after = near >= length ? period - near - 1 : near;
        x = x < 0 ? if_before : if_after;
      }
    } else if (mode == FillMode::kWrap && length > 1) {
      for (float& x : at) {
        const float moved = x - length * (std::trunc(x / last) - (x < 0 ? 1.0F : 0.0F));
        x = ((x < 0) | (x > last)) ? moved : x;
      }
    }
    for (float& x : at) x = x < 0 ? 0 : (x > last ? last : x);
  }

  /// Sets the rest from `at`. All pixels far outside are alike, and NaN is one of them.
  void find_pixels(bool rounds) {
    constexpr float kFar = 0x1p30F;
    for (int i = 0; i < kLanes; ++i) {
      const float below = std::floor(at[i]);
      lower_weight[i] = below + 1 - at[i];
      upper_weight[i] = at[i] - below;
      const bool goes_up = rounds & (at[i] < 0 ? upper_weight[i] > 0.5F : upper_weight[i] >= 0.5F);
      pixel[i] =
          static_cast<std::int32_t>(std::abs(below) < kFar ? below : -kFar) + (goes_up ? 1 : 0);
    }
  }

  std::array<float, kLanes> at;
  std::array<std::int32_t, kLanes> pixel;
  std::array<float, kLanes> lower_weight;
  std::array<float, kLanes> upper_weight;
};

/// Writes rows of transformed images, which must be floats unless `is_nearest`.
class ImageProjector {
 public:
  /// `outside` is a pixel of the fill value.
  ImageProjector(const Tensor& images, const Tensor& outside, FillMode mode, bool is_nearest)
      : images_(images),
        outside_(outside),
        mode_(mode),
        is_nearest_(is_nearest),
        height_(images.shape()[1]),
        width_(images.shape()[2]),
        channels_(images.shape()[3]) {}

  void write_row(std::int64_t image, const float* transform, std::int64_t y, std::int64_t width,
                 void* out) {
    const DType dtype = images_.dtype();
    const void* const source =
        element_at(images_.data(), dtype, image * height_ * width_ * channels_);
    for (std::int64_t x = 0; x < width; x += SourcePositions::kLanes) {
      project(transform, static_cast<float>(y), static_cast<std::int32_t>(x));
      const auto count =
          static_cast<int>(std::min<std::int64_t>(SourcePositions::kLanes, width - x));
      void* const to = element_at(out, dtype, x * channels_);
      if (!is_nearest_) {
        blend(static_cast<const float*>(source), count, width - x, static_cast<float*>(to));
      } else if (size_of(dtype) == 1) {
        pick(static_cast<const std::uint8_t*>(source), count, static_cast<std::uint8_t*>(to));
      } else {
        pick(static_cast<const std::uint16_t*>(source), count, static_cast<std::uint16_t*>(to));
      }
    }
  }

 private:
  void project(const float* __restrict t, float y, std::int32_t first) {
    for (int i = 0; i < SourcePositions::kLanes; ++i) {
      const auto x = static_cast<float>(first + i);
      depth_[i] = t[6] * x + t[7] * y + 1;
      columns_.at[i] = (t[0] * x + t[1] * y + t[2]) / depth_[i];
      rows_.at[i] = (t[3] * x + t[4] * y + t[5]) / depth_[i];
    }
    columns_.fold(mode_, static_cast<float>(width_));
    rows_.fold(mode_, static_cast<float>(height_));
    columns_.find_pixels(is_nearest_);
    rows_.find_pixels(is_nearest_);
  }

  template <class T>
  const T* pixel_at(const T* image, std::int64_t y, std::int64_t x, std::int64_t size) const {
    const bool is_inside = y >= 0 && y < height_ && x >= 0 && x < width_;
    return is_inside ? image + (y * width_ + x) * size : static_cast<const T*>(outside_.data());
  }

  /// Copies pixels of any dtype in units of T.
  template <class T>
  void pick(const T* __restrict image, int count, T* __restrict out) const {
    const auto size = static_cast<std::int64_t>(outside_.byte_size() / sizeof(T));
    // Lengths that the compiler knows spare a call to memcpy for each pixel.
    const auto copy_each = [&](auto length) {
      for (int i = 0; i < count; ++i) {
        const T* const from =
            pixel_at(image, depth_[i] == 0 ? -1 : rows_.pixel[i], columns_.pixel[i], length);
        std::memcpy(out + i * length, from, length * sizeof(T));
      }
    };
    constexpr std::int64_t kRgb = sizeof(T) == 1 ? 3 : 6;  // of bytes, or of floats
    constexpr std::int64_t kGrey = kRgb / 3;
    if (size == kRgb) return copy_each(std::integral_constant<std::int64_t, kRgb>());
    if (size == kGrey) return copy_each(std::integral_constant<std::int64_t, kGrey>());
    copy_each(size);
  }

  /// The row has room for `room` pixels.
  void blend(const float* __restrict image, int count, std::int64_t room,
             float* __restrict out) const {
    const std::int64_t channels = channels_;
    const std::int64_t stride = width_ * channels;
    const std::int64_t last_quad =
        channels <= kQuadLanes ? (height_ - 1) * stride - 2 * kQuadLanes : -1;
    for (int i = 0; i < count; ++i, out += channels) {
      const auto blended = [&](auto top_left, auto top_right, auto low_left, auto low_right) {
        const float left = columns_.lower_weight[i];
        const float right = columns_.upper_weight[i];
        return rows_.lower_weight[i] * (left * top_left + right * top_right) +
               rows_.upper_weight[i] * (left * low_left + right * low_right);
      };
      const std::int64_t y = rows_.pixel[i];
      const std::int64_t x = columns_.pixel[i];
      const std::int64_t at = y * stride + x * channels;
      if (depth_[i] == 0) {
        std::copy_n(outside_.values<float>().data(), channels, out);
      } else if (y >= 0 && x >= 0 && x + 1 < width_ && at <= last_quad &&
                 (room - i) * channels >= kQuadLanes) {
        const float* const top = image + at;
        store_quad(out, blended(load_quad(top), load_quad(top + channels), load_quad(top + stride),
                                load_quad(top + stride + channels)));
      } else {
        const float* const a = pixel_at(image, y, x, channels);
        const float* const b = pixel_at(image, y, x + 1, channels);
        const float* const c = pixel_at(image, y + 1, x, channels);
        const float* const d = pixel_at(image, y + 1, x + 1, channels);
        for (std::int64_t k = 0; k < channels; ++k) out[k] = blended(a[k], b[k], c[k], d[k]);
      }
    }
  }

  const Tensor& images_;
  const Tensor& outside_;
  FillMode mode_;
  bool is_nearest_;
  std::int64_t height_;
  std::int64_t width_;
  std::int64_t channels_;
  SourcePositions rows_{};
  SourcePositions columns_{};
  std::array<float, SourcePositions::kLanes> depth_{};  // at 0, a pixel comes from infinity
};

Kernel make_projective_transform(const KernelSetup& setup) {
  const DType dtype = setup.node.inputs[0].dtype();
  if (!contains(kReals | kHalves, dtype)) fail_unsupported(dtype);
  const auto mode =
      choice_attr<FillMode>(setup.node, "fill_mode", {"CONSTANT", "NEAREST", "REFLECT", "WRAP"});
  const bool is_nearest =
      position_of_choice(setup.node, "interpolation", {"NEAREST", "BILINEAR"}) == 0;
  return [=](KernelContext& context) {
    const Tensor& transforms = context.input(1);
    const Shape shape =
        projected_shape(context.input(0).shape(), transforms.shape(), &context.input(2));
    const Tensor fill = context.input_count() > 3 ? context.input(3) : Tensor::scalar(0.0F);
    require_rank(fill.shape(), 0, "the fill value");
    const DType working = is_nearest ? dtype : DType::kFloat32;
    Tensor result(working, shape);
    if (result.size() > 0) {
      const Tensor images = cast(context.input(0), working);
      Tensor outside(working, {shape[3]});
      fill_elements(working, cast(cast(fill, dtype), working).data(), outside.mutable_data(),
                    shape[3]);
      const std::int64_t length = shape[2] * shape[3];
      void* const out = result.mutable_data();
      const auto write_rows = [&](std::int64_t begin, std::int64_t end) {
        ImageProjector projector(images, outside, mode, is_nearest);
        for (std::int64_t row = begin; row < end; ++row) {
          const std::int64_t image = row / shape[1];
          projector.write_row(image, &transforms.values<float>()[8 * image % transforms.size()],
                              row % shape[1], shape[2], element_at(out, working, row * length));
        }
      };
      context.parallel_for(shape[0] * shape[1], 50 + 1.5 * static_cast<double>(length), write_rows);
    }
    context.set_output(0, cast(result, dtype));
  };
}

}  // namespace

void add_projective_kernels(Device& device) {
  device.add("ImageProjectiveTransformV2", make_projective_transform);
  device.add("ImageProjectiveTransformV3", make_projective_transform);
}

}  // namespace headrace::cpu
