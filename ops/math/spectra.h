#pragma once

#include <headrace/node.h>

// The geometry of Fourier transforms and audio features, for inference and kernels alike. Shapes
// may be partly unknown, and each function throws if no run could succeed.
namespace headrace {

/// One of FFT, IFFT, RFFT and IRFFT, or of their 2D and 3D forms.
struct FourierOp {
  static std::vector<std::string> names();
  explicit FourierOp(std::string_view name);

  /// `lengths` is the `fft_length` of a real transform, if that is known.
  Shape output_shape(const Shape& input, const Tensor* lengths) const;

  int rank;
  bool is_inverse;
  bool is_real;
};

/// The attributes of an AudioSpectrogram.
struct SpectrogramFrames {
  explicit SpectrogramFrames(const Node& node);

  /// The window, padded to a power of two.
  std::int64_t fft_length() const;
  Shape output_shape(const Shape& audio) const;

  std::int64_t window;
  std::int64_t stride;
};

/// The attributes of an Mfcc.
struct MelCepstrum {
  explicit MelCepstrum(const Node& node);

  Shape output_shape(const Shape& spectrogram, const Shape& sample_rate) const;

  double lowest_hz;
  double highest_hz;
  std::int64_t bands;
  std::int64_t coefficients;
};

}  // namespace headrace
