#include "ops/cpu/image/resize_filters.h"

#include <cctype>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>

#include "core/fail.h"
#include "ops/cpu/nn/interpolation.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kNsPerTap = 20;

template <int kRadius>
float lanczos_window(float x) {
  constexpr float kPi = std::numbers::pi_v<float>;
  if (x > kRadius) return 0;
  if (x <= 1e-3F) return 1;
  return kRadius * std::sin(kPi * x) * std::sin(kPi * x / kRadius) / (kPi * kPi * x * x);
}

float gaussian_window(float x) { return x < 1.5F ? static_cast<float>(std::exp(-x * x / 0.5)) : 0; }
float box_window(float x) { return x < 0.5F ? 1 : (x == 0.5F ? 0.5F : 0); }
float triangle_window(float x) { return x < 1 ? 1 - x : 0; }

float keys_window(float x) {
  if (x < 1) return (1.5F * x - 2.5F) * x * x + 1;
  return x < 2 ? ((-0.5F * x + 2.5F) * x - 4) * x + 2 : 0;
}

float mitchell_window(float x) {
  if (x < 1) return (7.0F / 6 * x - 2) * x * x + 8.0F / 9;
  return x < 2 ? ((-7.0F / 18 * x + 2) * x - 10.0F / 3) * x + 16.0F / 9 : 0;
}

std::int64_t pixel_within(float position, std::int64_t length) {
  return static_cast<std::int64_t>(
      std::clamp<double>(position, 0, static_cast<double>(length - 1)));
}

}  // namespace

void AxisFilter::normalize() {
  const std::span taps = std::span(taps_).subspan(ends_.back());
  float sum = 0;
  for (const Tap& tap : taps) sum += tap.weight;
  const float factor = std::abs(sum) >= 1000 * std::numeric_limits<float>::min() ? 1 / sum : 0;
  for (Tap& tap : taps) tap.weight *= factor;
}

SamplingWindow SamplingWindow::of(const Node& node) {
  static const std::map<std::string, SamplingWindow> kWindows = {
      {"lanczos1", {1, lanczos_window<1>}},
      {"lanczos3", {3, lanczos_window<3>}},
      {"lanczos5", {5, lanczos_window<5>}},
      {"gaussian", {1.5, gaussian_window}},
      {"box", {1, box_window}},
      {"triangle", {1, triangle_window}},
      {"keyscubic", {2, keys_window}},
      {"mitchellcubic", {2, mitchell_window}}};
  std::string name = node.attr<std::string>("kernel_type");
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto found = kWindows.find(name);
  if (found == kWindows.end()) reject("no kernel_type is named '{}'", name);
  return found->second;
}

AxisFilter area_filter(const ResizedAxis& axis, bool aligns_corners) {
  const float step = axis.step(aligns_corners);
  AxisFilter filter(axis.to);
  for (std::int64_t at = 0; at < axis.to; ++at) {
    const float low = static_cast<float>(at) * step;
    const float high = static_cast<float>(at + 1) * step;
    const auto end = static_cast<std::int64_t>(std::ceil(high));
    for (auto pixel = static_cast<std::int64_t>(low); pixel < end; ++pixel) {
      axis.cancellation.check(kNsPerTap);
      const auto left = static_cast<float>(pixel);
      const auto right = static_cast<float>(pixel + 1);
      const bool is_around = left < low && right > high;
      filter.add_tap(std::min(pixel, axis.from - 1),
                     is_around ? step : std::min(right, high) - std::max(left, low));
    }
    filter.finish_pixel();
  }
  return filter;
}

AxisFilter bicubic_filter(const ResizedAxis& axis, bool aligns_corners, bool has_half_pixels) {
  constexpr double kPhases = 1024;  // TensorFlow takes its weights from a table of this size
  const float step = axis.step(aligns_corners);
  const float half = has_half_pixels ? 0.5F : 0;
  AxisFilter filter(axis.to);
  for (std::int64_t at = 0; at < axis.to; ++at) {
    axis.cancellation.check(4 * kNsPerTap);
    const float position = (static_cast<float>(at) + half) * step - half;
    const float below = std::floor(position);
    const double phase = std::rint((position - below) * kPhases) / kPhases;
    for (int offset = -1; offset <= 2; ++offset) {
      const std::int64_t wanted = static_cast<std::int64_t>(below) + offset;
      const std::int64_t pixel = std::clamp<std::int64_t>(wanted, 0, axis.from - 1);
      const double weight = cubic_weight(offset - phase, has_half_pixels ? -0.5 : -0.75);
      // With half pixels, what lies outside has no weight. Without, the edge repeats.
      filter.add_tap(pixel, has_half_pixels && pixel != wanted ? 0 : static_cast<float>(weight));
    }
    if (has_half_pixels) filter.normalize();
    filter.finish_pixel();
  }
  return filter;
}

AxisFilter windowed_filter(const ResizedAxis& axis, const SamplingWindow& window, float scale,
                           float translation, bool antialiases) {
  const float step = 1 / scale;
  const float stretch = antialiases ? std::max(step, 1.0F) : 1;
  const float reach = window.radius * stretch;
  AxisFilter filter(axis.to);
  for (std::int64_t at = 0; at < axis.to; ++at) {
    axis.cancellation.check(kNsPerTap);
    const float center = (static_cast<float>(at) + 0.5F) * step - step * translation;
    if (center >= 0 && center <= static_cast<float>(axis.from)) {
      const std::int64_t first = pixel_within(std::ceil(center - reach - 0.5F), axis.from);
      const std::int64_t last = pixel_within(std::floor(center + reach - 0.5F), axis.from);
      axis.cancellation.check(kNsPerTap * (last - first));
      for (std::int64_t pixel = first; pixel <= last; ++pixel) {
        const float distance = static_cast<float>(pixel) + 0.5F - center;
        filter.add_tap(pixel, window.weight(std::abs(distance * (1 / stretch))));
      }
      filter.normalize();
    }
    filter.finish_pixel();
  }
  return filter;
}

}  // namespace headrace::cpu
