#include "ops/cpu/math/fourier_lines.h"

#include <numbers>
#include <optional>

#include <unsupported/Eigen/FFT>

#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/simd.h"
#include "ops/cpu/gemm/gemm_panel.h"
#include "ops/cpu/math/fourier.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kLinesAtOnce = Simd<float>::kLanes;

/// One point of several lines, which Eigen takes for a number.
struct LinePoints {
  LinePoints() = default;
  LinePoints(double value) : all(Simd<float>::splat(static_cast<float>(value))) {}
  LinePoints(int value) : LinePoints(static_cast<double>(value)) {}
  explicit LinePoints(Simd<float>::Vector lanes) : all(lanes) {}

  LinePoints operator-() const { return LinePoints(-all); }
  friend LinePoints operator+(LinePoints a, LinePoints b) { return LinePoints(a.all + b.all); }
  friend LinePoints operator-(LinePoints a, LinePoints b) { return LinePoints(a.all - b.all); }
  friend LinePoints operator*(LinePoints a, LinePoints b) { return LinePoints(a.all * b.all); }
  LinePoints& operator+=(LinePoints other) { return *this = *this + other; }
  LinePoints& operator-=(LinePoints other) { return *this = *this - other; }
  LinePoints& operator*=(LinePoints other) { return *this = *this * other; }

  Simd<float>::Vector all;
};

/// Takes each two points for a complex one, transforms those, and then parts them again.
class LinesPlan {
 public:
  explicit LinesPlan(std::int64_t n) : half_(n / 2), signal_(half_ + 1), halves_(half_) {
    for (std::int64_t k = 0; k <= half_ / 2; ++k) {
      const double turn = static_cast<double>(k) / static_cast<double>(half_) + 0.5;
      twiddles_.push_back(std::polar(1.0, -std::numbers::pi * turn));
    }
  }

  std::int64_t length() const { return 2 * half_; }

  void transform(const float* in, std::int64_t lines, std::int64_t given, float* out) {
    auto* const points = reinterpret_cast<float*>(signal_.data());
    const std::int64_t read = std::min(given, length());
    pack_panel<float>({in, given, true}, read, lines, points);
    std::fill(points + read * kLinesAtOnce, points + length() * kLinesAtOnce, 0.0F);
    eigen_.fwd(halves_.data(), signal_.data(), half_);
    part_halves();
    const std::int64_t written = length() + 2;
    alignas(kVectorBytes) std::array<float, kLinesAtOnce * kLinesAtOnce> square;
    for (std::int64_t first = 0; first < written; first += kLinesAtOnce) {
      const auto count = static_cast<int>(std::min(kLinesAtOnce, written - first));
      pack_panel<float>({points + first * kLinesAtOnce, kLinesAtOnce, true}, lines, count,
                        square.data());
      for (std::int64_t line = 0; line < lines; ++line) {
        Simd<float>::store(out + line * written + first,
                           Simd<float>::load(&square[line * kLinesAtOnce]), count);
      }
    }
  }

 private:
  using Points = std::complex<LinePoints>;

  void part_halves() {
    const Points mean = halves_[0];
    signal_[0] = {mean.real() + mean.imag(), 0};
    signal_[half_] = {mean.real() - mean.imag(), 0};
    for (std::int64_t k = 1; k <= half_ / 2; ++k) {
      const Points mirrored = std::conj(halves_[half_ - k]);
      const Points even = halves_[k] + mirrored;
      const Points odd = (halves_[k] - mirrored) * Points(twiddles_[k].real(), twiddles_[k].imag());
      signal_[k] = (even + odd) * LinePoints(0.5);
      signal_[half_ - k] = std::conj(even - odd) * LinePoints(0.5);
    }
  }

  std::int64_t half_;
  std::vector<Points> signal_;  // and then its spectrum
  std::vector<Points> halves_;
  std::vector<Phasor> twiddles_;
  Eigen::FFT<LinePoints> eigen_;
};

}  // namespace

bool suits_fourier_lines(std::int64_t n) {
  constexpr std::int64_t kLongest = 4096;  // whose lines together stay in the second-level cache
  if (n < 8 || n > kLongest || n % 2 != 0) return false;
  for (const int factor : {2, 3, 5, 7}) {
    while (n % factor == 0) n /= factor;
  }
  return n == 1;
}

void fourier_lines(const KernelContext& context, const float* in, std::int64_t lines,
                   std::int64_t given, std::int64_t n, std::complex<float>* out) {
  const auto transform_groups = [&](std::int64_t begin, std::int64_t end) {
    thread_local std::optional<LinesPlan> plan;
    if (!plan || plan->length() != n) plan.emplace(n);
    for (std::int64_t line = begin * kLinesAtOnce; line < end * kLinesAtOnce;
         line += kLinesAtOnce) {
      plan->transform(in + line * given, std::min(kLinesAtOnce, lines - line), given,
                      reinterpret_cast<float*>(out + line * (n / 2 + 1)));
    }
  };
  context.parallel_for(ceil_div(lines, kLinesAtOnce), fourier_ns(n), transform_groups);
}

}  // namespace headrace::cpu
