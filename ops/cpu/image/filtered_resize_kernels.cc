#include "core/cast.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/pixel_quads.h"
#include "ops/cpu/base/row_bands.h"
#include "ops/cpu/base/simd.h"
#include "ops/cpu/image/image_filter.h"
#include "ops/nn/resize.h"

// The resizes that blend more than two pixels on each axis. Each adds in TensorFlow's order.
namespace headrace::cpu {
namespace {

using FilterLanes = Simd<float>;

FilterLanes::Vector load_as_floats(const float* from) { return FilterLanes::load(from); }

FilterLanes::Vector load_as_floats(const std::uint8_t* from) {
#ifdef __AVX512F__  // GCC would widen in several steps
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  const auto words =
      reinterpret_cast<Simd<std::int32_t>::Vector>(_mm512_maskz_cvtepu8_epi32(0xFFFF, bytes));
#else
  Simd<std::int32_t>::Vector words;
  for (int i = 0; i < FilterLanes::kLanes; ++i) words[i] = from[i];
#endif
  return __builtin_convertvector(words, FilterLanes::Vector);
}

/// Of an image whose rows have this length.
template <class T>
void blend_rows(const T* image, std::int64_t length, std::span<const AxisFilter::Tap> taps,
                float* out) {
  constexpr int kLanes = FilterLanes::kLanes;
  constexpr int kVectors = 4;  // so that the sums do not wait for each other
  std::int64_t at = 0;
  for (; at + kVectors * kLanes <= length; at += kVectors * kLanes) {
    std::array<FilterLanes::Vector, kVectors> sums{};
    for (const auto& [row, weight] : taps) {
      for (int i = 0; i < kVectors; ++i)
        sums[i] += load_as_floats(image + row * length + at + i * kLanes) * weight;
    }
    for (int i = 0; i < kVectors; ++i) FilterLanes::store(out + at + i * kLanes, sums[i]);
  }
  for (; length >= kLanes && at < length; at += kLanes) {
    at = std::min(at, length - kLanes);
    FilterLanes::Vector sum = {};
    for (const auto& [row, weight] : taps)
      sum += load_as_floats(image + row * length + at) * weight;
    FilterLanes::store(out + at, sum);
  }
  std::fill(out + at, out + length, 0);
  for (const auto& [row, weight] : taps) {
    for (std::int64_t i = at; i < length; ++i)
      out[i] += static_cast<float>(image[row * length + i]) * weight;
  }
}

/// Makes one row of the result after another.
class RowFilterer {
 public:
  RowFilterer(const Tensor& images, const ImageFilter& filter)
      : images_(images),
        filter_(filter),
        channels_(images.shape()[3]),
        source_length_(images.shape()[2] * channels_),
        length_(filter.columns.length() * channels_),
        source_(source_length_ + kQuadLanes),
        resized_(length_ + kQuadLanes) {}

  void write(std::int64_t image, std::int64_t y, float* out) {
    const std::int64_t first_row = image * images_.shape()[1];
    if (filter_.area_factor) return write_by_area(first_row, y, out);
    const auto blend = [&](const auto& values) {
      blend_rows(&values[first_row * source_length_], source_length_, filter_.rows.taps_of(y),
                 source_.data());
    };
    images_.dtype() == DType::kUInt8 ? blend(images_.values<std::uint8_t>())
                                     : blend(images_.values<float>());
    blend_columns();
    std::copy_n(resized_.data(), length_, out);
  }

 private:
  void write_by_area(std::int64_t first_row, std::int64_t y, float* out) {
    std::fill_n(out, length_, 0);
    for (const auto [row, weight] : filter_.rows.taps_of(y)) {
      if (std::exchange(resized_row_, first_row + row) != first_row + row) {
        const DType dtype = images_.dtype();
        cast_elements(dtype, element_at(images_.data(), dtype, resized_row_ * source_length_),
                      DType::kFloat32, source_.data(), source_length_);
        blend_columns();
      }
      const float* __restrict const resized = resized_.data();
      for (std::int64_t i = 0, length = length_; i < length; ++i) out[i] += resized[i] * weight;
    }
    const float factor = *filter_.area_factor;
    for (float& value : std::span(out, length_)) value *= factor;
  }

  /// From `source_` to `resized_`.
  void blend_columns() {
    const std::int64_t channels = channels_;
    const std::int64_t width = filter_.columns.length();
    const float* const in = source_.data();
    float* const out = resized_.data();

    const auto blend_each = [&](auto step, auto tap_count) {
      for (std::int64_t x = 0; x < width; ++x) {
        const auto taps = filter_.columns.taps_of(x);
        const std::int64_t count = tap_count > 0 ? tap_count : std::ssize(taps);
        for (std::int64_t channel = 0; channel < step; channel += kQuadLanes) {
          PixelQuad sum = {};
          for (std::int64_t i = 0; i < count; ++i)
            sum += load_quad(in + taps[i].pixel * step + channel) * taps[i].weight;
          store_quad(out + x * step + channel, sum);
        }
      }
    };
    // Counts that the compiler knows spare it two short loops for each pixel.
    constexpr std::integral_constant<std::int64_t, 3> kRgb;
    constexpr std::integral_constant<std::int64_t, 4> kCubic;
    constexpr std::integral_constant<std::int64_t, 0> kAny;
    if (channels != kRgb) return blend_each(channels, kAny);
    filter_.is_cubic ? blend_each(kRgb, kCubic) : blend_each(kRgb, kAny);
  }

  const Tensor& images_;
  const ImageFilter& filter_;
  std::int64_t channels_;
  std::int64_t source_length_;
  std::int64_t length_;
  PooledVector<float> source_;
  PooledVector<float> resized_;
  std::int64_t resized_row_ = -1;
};

Kernel filtered_resize(const Node& node, FilterMaker make_filter) {
  if (!contains(kReals | kHalves, node.inputs[0].dtype())) fail_unsupported(node.inputs[0].dtype());
  return [make_filter = std::move(make_filter)](KernelContext& context) {
    const Tensor& given = context.input(0);
    const Shape& from = given.shape();
    const Shape to = resized_shape(from, &context.input(1));
    if (from[3] == 0) reject("images of shape {} have no channels", to_string(from));
    const auto out = context.allocate_output(0, DType::kFloat32, to).mutable_values<float>();
    if (out.empty()) return;
    const ImageFilter filter = make_filter(context, {from[1], to[1], context.cancellation()},
                                           {from[2], to[2], context.cancellation()});
    apply_filter(context, given, filter, out);
  };
}

Kernel make_resize_area(const KernelSetup& setup) {
  const bool aligns = setup.node.attr<bool>("align_corners");
  return filtered_resize(setup.node, [=](const KernelContext& /*context*/, const ResizedAxis& rows,
                                         const ResizedAxis& columns) {
    return ImageFilter{area_filter(rows, aligns), area_filter(columns, aligns),
                       1 / (rows.step(aligns) * columns.step(aligns))};
  });
}

Kernel make_resize_bicubic(const KernelSetup& setup) {
  return filtered_resize(setup.node, bicubic_filter_maker(setup.node));
}

Kernel make_scale_and_translate(const KernelSetup& setup) {
  return filtered_resize(setup.node, scaling_filter_maker(setup.node));
}

std::span<const float> pair_of_floats(const Tensor& pair, const char* what) {
  if (pair.shape() != Shape{2})
    reject("{} must have shape [2], but has {}", what, to_string(pair.shape()));
  return pair.values<float>();
}

}  // namespace

void apply_filter(const KernelContext& context, const Tensor& given, const ImageFilter& filter,
                  std::span<float> out) {
  const Shape& from = given.shape();
  const Shape to = {from[0], filter.rows.length(), filter.columns.length(), from[3]};
  const Tensor images = given.dtype() == DType::kUInt8 ? given : cast(given, DType::kFloat32);
  const auto write_rows = [&](std::int64_t begin, std::int64_t end) {
    RowFilterer filterer(images, filter);
    for (std::int64_t row = begin; row < end; ++row)
      filterer.write(row / to[1], row % to[1], &out[row * to[2] * to[3]]);
  };
  const auto row_taps = static_cast<double>(ceil_div(filter.rows.tap_count(), to[1]) * from[2]);
  const auto column_taps = static_cast<double>(filter.columns.tap_count() + to[2]);
  for_bands_of_rows(context, to[0] * to[1],
                    (0.05 * row_taps + 0.3 * column_taps) * static_cast<double>(to[3]), write_rows);
}

FilterMaker bicubic_filter_maker(const Node& node) {
  const bool aligns = node.attr<bool>("align_corners");
  const bool has_halves = node.attr<bool>("half_pixel_centers");
  return
      [=](const KernelContext& /*context*/, const ResizedAxis& rows, const ResizedAxis& columns) {
        return ImageFilter{bicubic_filter(rows, aligns, has_halves),
                           bicubic_filter(columns, aligns, has_halves), std::nullopt, true};
      };
}

FilterMaker scaling_filter_maker(const Node& node) {
  const SamplingWindow window = SamplingWindow::of(node);
  const bool antialiases = node.attr<bool>("antialias");
  return [=](const KernelContext& context, const ResizedAxis& rows, const ResizedAxis& columns) {
    const auto scale = pair_of_floats(context.input(2), "the scale");
    const auto shift = pair_of_floats(context.input(3), "the translation");
    const bool is_positive = scale[0] > 0 && scale[1] > 0;
    if (!is_positive) reject("the scale must be positive, but is {} by {}", scale[0], scale[1]);
    return ImageFilter{windowed_filter(rows, window, scale[0], shift[0], antialiases),
                       windowed_filter(columns, window, scale[1], shift[1], antialiases)};
  };
}

void add_filtered_resize_kernels(Device& device) {
  device.add("ResizeArea", make_resize_area);
  device.add("ResizeBicubic", make_resize_bicubic);
  device.add("ScaleAndTranslate", make_scale_and_translate);
}

}  // namespace headrace::cpu
