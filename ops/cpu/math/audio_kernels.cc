#include <cmath>
#include <numbers>
#include <numeric>

#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/math/fourier.h"
#include "ops/math/spectra.h"

namespace headrace::cpu {
namespace {

/// A periodic Hann window.
Tensor hann_window(std::int64_t length) {
  Tensor window(DType::kFloat64, {length});
  const double step = 2 * std::numbers::pi / static_cast<double>(length);
  double position = 0;
  for (double& weight : window.mutable_values<double>())
    weight = 0.5 - 0.5 * std::cos(step * position++);
  return window;
}

Kernel make_spectrogram(const KernelSetup& setup) {
  const SpectrogramFrames frames(setup.node);
  return [frames, window = hann_window(frames.window),
          is_squared = setup.node.attr<bool>("magnitude_squared")](KernelContext& context) {
    const Shape shape = frames.output_shape(context.input(0).shape());
    const auto audio = context.input(0).values<float>();
    const auto weights = window.values<double>();
    const auto out = context.allocate_output(0, DType::kFloat32, shape).mutable_values<float>();
    const auto write_frames = [&](std::int64_t begin, std::int64_t end) {
      std::vector<double> samples(frames.fft_length());
      std::vector<Phasor> bins(shape[2]);
      for (std::int64_t row = begin; row < end; ++row) {
        const std::int64_t first = row % shape[1] * frames.stride;
        const std::int64_t channel = row / shape[1];
        for (std::int64_t i = 0; i < frames.window; ++i)
          samples[i] = audio[(first + i) * shape[0] + channel] * weights[i];
        fourier_forward(samples.data(), bins.data(), frames.fft_length());
        for (std::int64_t i = 0; i < shape[2]; ++i) {
          const auto power =
              static_cast<float>(bins[i].real() * bins[i].real() + bins[i].imag() * bins[i].imag());
          out[row * shape[2] + i] = is_squared ? power : std::sqrt(power);
        }
      }
    };
    context.parallel_for(shape[0] * shape[1], fourier_ns(frames.fft_length()), write_frames);
  };
}

/// Triangular filters that are evenly spaced on the mel scale. A bin feeds two neighbouring ones.
class MelFilters {
 public:
  MelFilters(const MelCepstrum& cepstrum, std::int64_t bins, std::int32_t sample_rate) {
    if (sample_rate <= 0) reject("the sample rate {} is not positive", sample_rate);
    const double hz_per_bin = 0.5 * sample_rate / static_cast<double>(bins - 1);
    if (cepstrum.highest_hz / hz_per_bin >= static_cast<double>(bins)) {
      reject("upper_frequency_limit {} is above half of the sample rate {}", cepstrum.highest_hz,
             sample_rate);
    }
    // As in HTK, the bin at 0 Hz is always left out.
    first_bin_ = static_cast<std::int64_t>(std::floor(1.5 + cepstrum.lowest_hz / hz_per_bin));
    const auto last_bin = static_cast<std::int64_t>(cepstrum.highest_hz / hz_per_bin);
    const double lowest = mel(cepstrum.lowest_hz);
    const auto bands = static_cast<double>(cepstrum.bands);
    const double spacing = (mel(cepstrum.highest_hz) - lowest) / (bands + 1);
    shares_.reserve(bins);
    for (std::int64_t bin = first_bin_; bin <= last_bin; ++bin) {
      const double position = (mel(static_cast<double>(bin) * hz_per_bin) - lowest) / spacing;
      const double below = std::fmin(std::fmax(std::floor(position), 0), bands);
      shares_.push_back({static_cast<std::int64_t>(below), position - below});
    }
  }

  /// `sums` has an entry before the first band and one after the last, for what misses them.
  void apply(const float* powers, std::vector<double>& sums) const {
    std::ranges::fill(sums, 0);
    powers += first_bin_;
    for (const Share& share : shares_) {
      const double magnitude = std::sqrt(double{*powers++});
      sums[share.lower] += magnitude * (1 - share.of_upper);
      sums[share.lower + 1] += magnitude * share.of_upper;
    }
  }

 private:
  struct Share {
    std::int64_t lower;
    double of_upper;
  };

  static double mel(double hz) { return 1127 * std::log1p(hz / 700); }

  std::int64_t first_bin_;
  std::vector<Share> shares_;
};

/// The first rows of a DCT-II.
Tensor cepstrum_cosines(const MelCepstrum& cepstrum) {
  Tensor table(DType::kFloat64, {cepstrum.coefficients, cepstrum.bands});
  double* entry = table.mutable_values<double>().data();
  const auto bands = static_cast<double>(cepstrum.bands);
  for (int row = 0; row < cepstrum.coefficients; ++row) {
    for (int band = 0; band < cepstrum.bands; ++band)
      *entry++ = std::sqrt(2 / bands) * std::cos(std::numbers::pi / bands * row * (band + 0.5));
  }
  return table;
}

Kernel make_mfcc(const KernelSetup& setup) {
  const MelCepstrum cepstrum(setup.node);
  return [cepstrum, cosines = cepstrum_cosines(cepstrum)](KernelContext& context) {
    const Tensor& spectrogram = context.input(0);
    const Shape shape = cepstrum.output_shape(spectrogram.shape(), context.input(1).shape());
    const auto out = context.allocate_output(0, DType::kFloat32, shape).mutable_values<float>();
    if (out.empty()) return;
    const std::int64_t bins = spectrogram.shape()[2];
    const MelFilters filters(cepstrum, bins, context.input(1).item<std::int32_t>());
    const auto write_frames = [&](std::int64_t begin, std::int64_t end) {
      constexpr double kLeastEnergy = 1e-12;
      std::vector<double> sums(cepstrum.bands + 2);
      const auto bands = std::span(sums).subspan(1, cepstrum.bands);
      for (std::int64_t row = begin; row < end; ++row) {
        filters.apply(spectrogram.values<float>().data() + row * bins, sums);
        for (double& band : bands) band = std::log(std::max(band, kLeastEnergy));
        for (std::int64_t i = 0; i < shape[2]; ++i) {
          out[row * shape[2] + i] = static_cast<float>(std::inner_product(
              bands.begin(), bands.end(), &cosines.values<double>()[i * cepstrum.bands], 0.0));
        }
      }
    };
    context.parallel_for(shape[0] * shape[1], static_cast<double>(3 * bins + cosines.size()),
                         write_frames);
  };
}

}  // namespace

void add_audio_kernels(Device& device) {
  device.add("AudioSpectrogram", make_spectrogram);
  device.add("Mfcc", make_mfcc);
}

}  // namespace headrace::cpu
