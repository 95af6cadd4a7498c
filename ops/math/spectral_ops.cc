#include <bit>
#include <limits>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/math/spectra.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape fourier_shape(const Node& node) {
  const FourierOp op(node.op);
  return op.output_shape(node.inputs[0].shape(), op.is_real ? node.inputs[1].constant() : nullptr);
}

double spectrum_cost(const Node& node) {
  return 15 * (static_cast<double>(node.inputs[0].shape().num_elements()) +
               static_cast<double>(node.outputs[0].shape.num_elements()));
}

// Kernels make tables of these sizes before they see any audio.
constexpr std::int64_t kLongestAudioWindow = 1 << 20;
constexpr std::int64_t kMostMelBands = 2048;

std::int64_t audio_count_attr(const Node& node, std::string_view name, std::int64_t least,
                              std::int64_t most) {
  const std::int64_t value = node.attr<std::int64_t>(name);
  if (value < least || value > most)
    reject("{} is {}, but must be from {} to {}", name, value, least, most);
  return value;
}

}  // namespace

std::vector<std::string> FourierOp::names() {
  return {"FFT",  "FFT2D",  "FFT3D",  "IFFT",  "IFFT2D",  "IFFT3D",
          "RFFT", "RFFT2D", "RFFT3D", "IRFFT", "IRFFT2D", "IRFFT3D"};
}

FourierOp::FourierOp(std::string_view name)
    : rank(name.ends_with('D') ? name[name.size() - 2] - '0' : 1),
      is_inverse(name.starts_with('I')),
      is_real(name.find('R') != std::string_view::npos) {}

Shape FourierOp::output_shape(const Shape& input, const Tensor* lengths) const {
  if (input.has_rank() && input.rank() < rank)
    reject("the input must have rank {} or more, but is {}", rank, to_string(input));
  if (lengths && lengths->shape() != Shape{rank})
    reject("fft_length must have shape [{}], but has {}", rank, to_string(lengths->shape()));
  if (!is_real || !input.has_rank()) return input;
  const Dims dims =
      lengths ? Dims(filled_shape(to_dims(*lengths))) : Dims::filled(rank, kUnknownDim);
  Shape shape = input;
  std::ranges::copy(dims, shape.end() - rank);
  if (!is_inverse && shape.back() > 0) shape.back() = shape.back() / 2 + 1;
  return shape;
}

SpectrogramFrames::SpectrogramFrames(const Node& node)
    : window(audio_count_attr(node, "window_size", 2, kLongestAudioWindow)),
      stride(audio_count_attr(node, "stride", 1, std::numeric_limits<std::int32_t>::max())) {}

std::int64_t SpectrogramFrames::fft_length() const {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(window)));
}

Shape SpectrogramFrames::output_shape(const Shape& audio) const {
  require_rank(audio, 2, "the audio");
  const Shape known = audio.has_rank() ? audio : Shape::of_rank(2);
  const std::int64_t frames = known[0] < window ? 0 : 1 + (known[0] - window) / stride;
  return {known[1], known[0] == kUnknownDim ? kUnknownDim : frames, fft_length() / 2 + 1};
}

MelCepstrum::MelCepstrum(const Node& node)
    : lowest_hz(node.attr<float>("lower_frequency_limit")),
      highest_hz(node.attr<float>("upper_frequency_limit")),
      bands(audio_count_attr(node, "filterbank_channel_count", 1, kMostMelBands)),
      coefficients(audio_count_attr(node, "dct_coefficient_count", 1, kMostMelBands)) {
  const bool is_range = lowest_hz >= 0 && lowest_hz < highest_hz;
  if (!is_range) reject("{} to {} Hz is not a range of frequencies", lowest_hz, highest_hz);
  if (coefficients > bands) reject("{} channels cannot give {} coefficients", bands, coefficients);
}

Shape MelCepstrum::output_shape(const Shape& spectrogram, const Shape& sample_rate) const {
  require_rank(spectrogram, 3, "the spectrogram");
  require_rank(sample_rate, 0, "the sample rate");
  Shape shape = spectrogram.has_rank() ? spectrogram : Shape::of_rank(3);
  if (shape[2] == 0 || shape[2] == 1) reject("the spectrogram must have two bins or more");
  shape[2] = coefficients;
  return shape;
}

void add_spectral_ops(OpRegistry& ops) {
  for (const std::string& name : FourierOp::names()) {
    const FourierOp op(name);
    const char* const real_signature = op.is_inverse
                                           ? "input: Tcomplex, fft_length: int32 -> output: Treal"
                                           : "input: Treal, fft_length: int32 -> output: Tcomplex";
    OpDef def(name, op.is_real ? real_signature : "input: Tcomplex -> output: Tcomplex");
    if (op.is_real) def.attr("Treal", DType::kFloat32);
    ops.add(def.attr("Tcomplex", DType::kComplex64).shape(fourier_shape).cost(spectrum_cost));
  }
  ops.add(OpDef("DecodeWav", "contents: string -> audio: float32, sample_rate: int32")
              .attr("desired_channels", -1)
              .attr("desired_samples", -1)
              .shapes([](const Node& node) {
                require_rank(node.inputs[0].shape(), 0, "the contents");
                const Shape audio = {node.attr<std::int64_t>("desired_samples"),
                                     node.attr<std::int64_t>("desired_channels")};
                if (std::min(audio[0], audio[1]) < kUnknownDim)
                  reject("desired_samples and desired_channels must be -1 or more");
                return std::vector{audio, Shape()};
              }));
  ops.add(OpDef("AudioSpectrogram", "input: float32 -> spectrogram: float32")
              .attr("magnitude_squared", false)
              .shape([](const Node& node) {
                return SpectrogramFrames(node).output_shape(node.inputs[0].shape());
              })
              .cost(spectrum_cost));
  ops.add(OpDef("Mfcc", "spectrogram: float32, sample_rate: int32 -> output: float32")
              .attr("upper_frequency_limit", 4000.0F)
              .attr("lower_frequency_limit", 20.0F)
              .attr("filterbank_channel_count", 40)
              .attr("dct_coefficient_count", 13)
              .shape([](const Node& node) {
                return MelCepstrum(node).output_shape(node.inputs[0].shape(),
                                                      node.inputs[1].shape());
              })
              .cost(spectrum_cost));
}

}  // namespace headrace
