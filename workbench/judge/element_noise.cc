#include "workbench/judge/element_noise.h"

#include <cmath>

#include "workbench/check/behavior.h"
#include "workbench/judge/variants.h"

namespace headrace::workbench {
namespace {

// An element's noise is the most of a few samples, so it can be well under what is possible.
constexpr double kNoiseMultiple = 12;
constexpr double kFreeRoundings = 4;

double least_normal(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1p-14;
  return epsilon_of(dtype) < 0x1p-23 ? 0x1p-1022 : 0x1p-126;
}

bool is_near_overflow(double value, DType dtype) {
  return std::abs(value) * least_normal(dtype) > (dtype == DType::kFloat16 ? 0x1p-2 : 0x1p-12);
}

}  // namespace

void ElementNoise::add_jittered(const Tensor& wanted, const Tensor& sample) {
  changes_shape_ |= Type::of(wanted) != Type::of(sample);
  if (changes_shape_ || is_handle(wanted.dtype())) return;
  if (!is_floating(wanted.dtype())) {
    noise_.resize(wanted.size());
    for (std::int64_t i = 0; i < wanted.size(); ++i) {
      if (!is_same_element(wanted, sample, i)) noise_[i] = 1;
    }
    return;
  }
  const std::vector<double> base = as_doubles(wanted);
  const std::vector<double> moved = as_doubles(sample);
  noise_.resize(base.size());
  was_finite_.resize(base.size());
  for (std::size_t i = 0; i < base.size(); ++i) {
    const double distance = std::abs(moved[i] - base[i]);
    noise_[i] = std::isnan(distance) ? HUGE_VAL : std::max(noise_[i], distance);
    if (std::isfinite(moved[i])) was_finite_[i] = true;
  }
}

void ElementNoise::add_flushed(const Tensor& wanted, const Tensor& sample) {
  add_jittered(wanted, sample);
  if (changes_shape_ || !is_floating(wanted.dtype())) return;
  for (const double value : as_doubles(sample))
    hangs_on_underflow_.push_back(!std::isfinite(value));
}

void ElementNoise::add_wide(const Tensor& wanted, const Tensor& wide) {
  add_jittered(wanted, wide);
  if (!changes_shape_ && is_floating(wanted.dtype())) wide_ = as_doubles(wide);
}

bool ElementNoise::explains(std::size_t index, double wanted, double got, DType dtype,
                            const Terms& terms) const {
  const double noise = noise_.empty() ? 0 : noise_[index];
  if (!std::isfinite(wanted)) {
    // A stable formula may give a number where the baseline overflows, but not where it has none.
    constexpr double kLeastForInfinity = 500;  // Exp overflows in float64 only past this
    if (!std::isfinite(got) || (!was_finite_.empty() && was_finite_[index])) return true;
    if (!terms.are_inputs_moderate || std::isnan(wanted)) return !terms.are_inputs_moderate;
    return std::copysign(1.0, wanted) * got > kLeastForInfinity || is_half(dtype);
  }
  if (!std::isfinite(got)) {
    if (is_near_overflow(wanted, dtype) ||
        (!hangs_on_underflow_.empty() && hangs_on_underflow_[index]))
      return true;
    // Noise can defeat a guard too. So a result that the baseline gets right must stay finite.
    constexpr double kMostErrorOfRight = 1e-3;
    if (!wide_.empty() && std::abs(wide_[index] - wanted) <= kMostErrorOfRight * std::abs(wanted))
      return false;
    return (!wide_.empty() || terms.lacks_wide) && kNoiseMultiple * noise > std::abs(wanted);
  }
  const double rounding = std::max(terms.rounding, epsilon_of(dtype)) * std::abs(wanted);
  return std::abs(got - wanted) <=
         std::max(terms.flat_allowance,
                  kNoiseMultiple * noise + kFreeRoundings * rounding + least_normal(dtype));
}

std::optional<std::int64_t> ElementNoise::first_outlier(const Tensor& wanted, const Tensor& got,
                                                        const Terms& terms) const {
  if (wanted.dtype() != got.dtype()) return 0;
  if (changes_shape_ || is_handle(wanted.dtype()) || wanted == got) return std::nullopt;
  if (wanted.shape() != got.shape()) return 0;
  if (!is_floating(wanted.dtype())) {
    for (std::int64_t i = 0; i < wanted.size(); ++i) {
      if (!is_same_element(wanted, got, i) && (noise_.empty() || noise_[i] == 0)) return i;
    }
    return std::nullopt;
  }
  const std::vector<double> a = as_doubles(wanted);
  const std::vector<double> b = as_doubles(got);
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i] && !explains(i, a[i], b[i], wanted.dtype(), terms))
      return static_cast<std::int64_t>(i) / (std::ssize(a) / wanted.size());
  }
  return std::nullopt;
}

}  // namespace headrace::workbench
