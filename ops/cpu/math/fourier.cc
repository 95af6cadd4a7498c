#include "ops/cpu/math/fourier.h"

#include <bit>
#include <map>
#include <memory>
#include <numbers>

#include <unsupported/Eigen/FFT>

#include "core/fail.h"
#include "ops/cpu/base/pooled_vector.h"

namespace headrace::cpu {
namespace {

/// Eigen's transform takes time in proportion to the largest prime factor of the length.
bool has_only_small_factors(std::int64_t n) {
  constexpr std::int64_t kLargestFactor = 31;
  for (std::int64_t factor = 2; factor <= kLargestFactor && n > 1; ++factor) {
    while (n % factor == 0) n /= factor;
  }
  return n == 1;
}

/// The tables and the scratch memory for one length.
class FourierPlan {
 public:
  explicit FourierPlan(std::int64_t n) : n_(n) {
    eigen_.SetFlag(Eigen::FFT<double>::Unscaled);
    eigen_.SetFlag(Eigen::FFT<double>::HalfSpectrum);
    // Eigen cannot do a single point either.
    if (n == 1 || !has_only_small_factors(n)) prepare_chirp();
  }

  void forward(const Phasor* in, Phasor* out) {
    if (chirp_.empty()) return eigen_.fwd(out, in, n_);
    convolve([&](std::int64_t i) { return in[i]; });
    std::copy_n(signal_.begin(), n_, out);
  }

  void forward(const double* in, Phasor* out) {
    if (chirp_.empty()) return eigen_.fwd(out, in, n_);
    convolve([&](std::int64_t i) { return in[i]; });
    std::copy_n(signal_.begin(), n_ / 2 + 1, out);
  }

  void inverse(const Phasor* in, Phasor* out) {
    if (chirp_.empty()) return eigen_.inv(out, in, n_);
    convolve([&](std::int64_t i) { return std::conj(in[i]); });
    for (std::int64_t i = 0; i < n_; ++i) out[i] = std::conj(signal_[i]);
  }

  void inverse(const Phasor* in, double* out) {
    if (chirp_.empty()) return eigen_.inv(out, in, n_);
    convolve([&](std::int64_t i) { return 2 * i <= n_ ? std::conj(in[i]) : in[n_ - i]; });
    for (std::int64_t i = 0; i < n_; ++i) out[i] = signal_[i].real();
  }

 private:
  /// Bluestein's algorithm writes a transform as a convolution, which may be padded to a length
  /// that is fast.
  void prepare_chirp() {
    const auto padded =
        static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * n_)));
    chirp_.resize(n_);
    signal_.resize(padded);
    spectrum_.resize(padded);
    filter_.resize(padded);
    for (std::int64_t i = 0; i < n_; ++i) {
      const double turns = static_cast<double>(i * i % (2 * n_)) / static_cast<double>(n_);
      chirp_[i] = std::polar(1.0, -std::numbers::pi * turns);
      signal_[i] = std::conj(chirp_[i]) / static_cast<double>(padded);
      signal_[(padded - i) % padded] = signal_[i];
    }
    eigen_.fwd(filter_.data(), signal_.data(), padded);
  }

  /// Leaves the forward transform at the start of `signal_`.
  template <class Sample>
  void convolve(const Sample& sample) {
    const std::int64_t padded = std::ssize(signal_);
    for (std::int64_t i = 0; i < n_; ++i) signal_[i] = sample(i) * chirp_[i];
    if (n_ == 1) return;
    std::fill(signal_.begin() + n_, signal_.end(), 0);
    eigen_.fwd(spectrum_.data(), signal_.data(), padded);
    for (std::int64_t i = 0; i < padded; ++i) spectrum_[i] *= filter_[i];
    eigen_.inv(signal_.data(), spectrum_.data(), padded);
    for (std::int64_t i = 0; i < n_; ++i) signal_[i] *= chirp_[i];
  }

  std::int64_t n_;
  Eigen::FFT<double> eigen_;
  PooledVector<Phasor> chirp_;  // empty where Eigen's transform serves as it is
  PooledVector<Phasor> filter_;
  PooledVector<Phasor> signal_;
  PooledVector<Phasor> spectrum_;
};

/// Each thread keeps a few plans, since making one takes longer than using it. One that is too long
/// to keep is made for a single use.
std::shared_ptr<FourierPlan> fourier_plan(std::int64_t n) {
  constexpr std::size_t kMostPlans = 8;
  constexpr std::int64_t kMostPoints = 1 << 21;  // of all of them
  thread_local std::map<std::int64_t, std::shared_ptr<FourierPlan>> plans;
  if (const auto found = plans.find(n); found != plans.end()) return found->second;
  auto plan = std::make_shared<FourierPlan>(n);
  if (n > kMostPoints) return plan;
  std::int64_t points = n;
  for (const auto& entry : plans) points += entry.first;
  if (plans.size() == kMostPlans || points > kMostPoints) plans.clear();
  return plans.emplace(n, std::move(plan)).first->second;
}

}  // namespace

void fourier_forward(const Phasor* in, Phasor* out, std::int64_t n) {
  fourier_plan(n)->forward(in, out);
}

void fourier_inverse(const Phasor* in, Phasor* out, std::int64_t n) {
  fourier_plan(n)->inverse(in, out);
}

void fourier_forward(const double* in, Phasor* out, std::int64_t n) {
  fourier_plan(n)->forward(in, out);
}

void fourier_inverse(const Phasor* in, double* out, std::int64_t n) {
  fourier_plan(n)->inverse(in, out);
}

double fourier_ns(std::int64_t n) {
  return 30 + 1.5 * static_cast<double>(n) * std::log2(static_cast<double>(n));
}

}  // namespace headrace::cpu
