#include <cstring>

#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/data/number_text.h"

namespace headrace::cpu {
namespace {

/// The fields of a `fmt ` chunk, as they lie in the file.
struct WavFormat {
  std::uint16_t encoding;
  std::uint16_t channels;
  std::uint32_t sample_rate;
  std::uint32_t bytes_per_second;
  std::uint16_t bytes_per_frame;
  std::uint16_t bits_per_sample;
};

struct WavSound {
  WavFormat format;
  std::string_view samples;
};

template <class T>
T wav_field(std::string_view bytes, std::size_t offset) {
  if (bytes.size() < offset + sizeof(T)) reject("the WAV data is cut off");
  T field;
  std::memcpy(&field, bytes.data() + offset, sizeof(T));
  return field;
}

WavFormat checked_wav_format(std::string_view chunk) {
  constexpr std::uint16_t kPcm = 1;
  constexpr std::uint16_t kExtensible = 0xFFFE;  // which names its encoding further on
  const auto format = wav_field<WavFormat>(chunk, 0);
  const auto encoding =
      format.encoding == kExtensible ? wav_field<std::uint16_t>(chunk, 24) : format.encoding;
  if (encoding != kPcm || format.bits_per_sample != 16) {
    reject("the WAV data must be 16-bit PCM, but has {} bits in encoding {}",
           format.bits_per_sample, encoding);
  }
  if (format.channels == 0 || format.bytes_per_frame != 2 * format.channels) {
    reject("the WAV data is damaged: a frame of {} channels has {} bytes", format.channels,
           format.bytes_per_frame);
  }
  return format;
}

WavSound read_wav(std::string_view bytes) {
  if (bytes.size() < 12 || !bytes.starts_with("RIFF") || bytes.substr(8, 4) != "WAVE")
    reject("it is no WAV data: it starts with {}", excerpt(bytes.substr(0, 12)));
  std::optional<WavFormat> format;
  for (bytes.remove_prefix(12); !bytes.empty();) {
    const std::size_t size = wav_field<std::uint32_t>(bytes, 4);
    const std::string_view chunk = bytes.substr(8, size);
    if (chunk.size() < size) {
      reject("the WAV data is cut off: chunk {} has {} of its {} bytes",
             excerpt(bytes.substr(0, 4)), chunk.size(), size);
    }
    if (bytes.starts_with("fmt ")) format = checked_wav_format(chunk);
    if (bytes.starts_with("data") && format) return {*format, chunk};
    bytes.remove_prefix(std::min(bytes.size(), 8 + size + size % 2));
  }
  reject("the WAV data has no {} chunk", format ? "data" : "format");
}

Kernel make_decode_wav(const KernelSetup& setup) {
  return
      [wanted_channels = setup.node.attr<std::int64_t>("desired_channels"),
       wanted_frames = setup.node.attr<std::int64_t>("desired_samples")](KernelContext& context) {
        if (context.input(0).rank() != 0) reject("the contents must be a scalar");
        const auto [format, samples] = read_wav(context.input(0).item<std::string>());
        const std::int64_t given_frames = std::ssize(samples) / format.bytes_per_frame;
        const std::int64_t frames = wanted_frames < 0 ? given_frames : wanted_frames;
        const std::int64_t channels = wanted_channels < 0 ? format.channels : wanted_channels;
        const auto out =
            context.allocate_output(0, DType::kFloat32, {frames, channels}).mutable_values<float>();
        const auto sample = [data = samples.data()](std::int64_t index) {
          std::int16_t value = 0;
          std::memcpy(&value, data + 2 * index, sizeof(value));
          return static_cast<float>(value) / 32768;
        };
        const std::int64_t count = std::min(frames, given_frames) * channels;
        if (channels == format.channels) {
          for (std::int64_t i = 0; i < count; ++i) out[i] = sample(i);
        } else {  // the last channel stands in for those that are missing
          for (std::int64_t i = 0; i < count; ++i) {
            out[i] = sample(i / channels * format.channels +
                            std::min<std::int64_t>(i % channels, format.channels - 1));
          }
        }
        std::ranges::fill(out.subspan(count), 0.0F);
        context.set_output(1, Tensor::scalar(static_cast<std::int32_t>(format.sample_rate)));
      };
}

}  // namespace

void add_wav_kernel(Device& device) { device.add("DecodeWav", make_decode_wav); }

}  // namespace headrace::cpu
