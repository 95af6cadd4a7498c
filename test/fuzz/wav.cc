// A WAV file, and then two bytes that choose how many channels and samples to ask for.
#include <fmt/format.h>

#include "test/fuzz/frame/file_datasets.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace headrace;
  if (size < 2) return 0;
  const int channels = data[size - 2] % 4 == 0 ? -1 : data[size - 2] % 4;
  const int samples = data[size - 1] % 8 == 0 ? -1 : 5 * (data[size - 1] % 8);
  static auto& decoders = *new std::map<std::pair<int, int>, Callable>;
  auto decoder = decoders.find({channels, samples});
  if (decoder == decoders.end()) {
    const std::string graph = fmt::format(
        "file = Placeholder() dtype=string\n"
        "y = DecodeWav(file) desired_channels={} desired_samples={}\n",
        channels, samples);
    decoder = decoders.emplace(std::pair(channels, samples), callable_of(graph, {"file"})).first;
  }
  const Tensor file = Tensor::scalar(std::string(as_text(data, size - 2)));
  Tensor audio;
  if (!is_accepted([&] { audio = decoder->second({file})[0]; })) return 0;
  require(audio.rank() == 2 && (samples < 0 || audio.shape()[0] == samples) &&
              (channels < 0 || audio.shape()[1] == channels),
          "it has the shape that was asked for");
  for (const float sample : audio.values<float>())
    require(sample >= -1 && sample < 1, "each sample is from -1 to 1");
  return 0;
}
