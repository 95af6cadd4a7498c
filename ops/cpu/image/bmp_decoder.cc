#include "core/fail.h"
#include "ops/cpu/image/codecs.h"

// The uncompressed files that TensorFlow reads. Like it, we take 8 bits for grey, whatever the
// palette says.
namespace headrace::cpu {
namespace {

/// A signed little-endian field of the header.
template <class T>
std::int64_t bmp_field(std::string_view file, std::size_t offset) {
  std::uint32_t bits = 0;
  for (std::size_t i = sizeof(T); i-- > 0;)
    bits = bits << 8 | static_cast<std::uint8_t>(file[offset + i]);
  return static_cast<T>(bits);
}

void convert_bmp_row(const std::uint8_t* from, std::int64_t stored, std::uint8_t* to,
                     std::int64_t channels, std::int64_t width) {
  const std::int64_t step = stored == 1 ? 0 : 1;
  for (std::int64_t x = 0; x < width; ++x, from += stored, to += channels) {
    to[0] = from[2 * step];
    if (channels == 1) continue;
    to[1] = from[step];
    to[2] = from[0];
    if (channels == 4) to[3] = stored == 4 ? from[3] : 255;
  }
}

}  // namespace

Tensor decode_bmp(std::string_view file, const DecoderOptions& options) {
  constexpr std::size_t kLeastSize = 32;
  if (options.channels == 1) reject("a BMP cannot be decoded to 1 channel");
  if (file.size() < kLeastSize) reject("the BMP is truncated");
  const std::int64_t start = bmp_field<std::int32_t>(file, 10);
  const std::int64_t width = bmp_field<std::int32_t>(file, 18);
  const std::int64_t upward_height = bmp_field<std::int32_t>(file, 22);
  const std::int64_t bits = bmp_field<std::int16_t>(file, 28);
  const std::int64_t height = std::abs(upward_height);
  if (bits != 8 && bits != 24 && bits != 32)
    reject("the BMP has {} bits for each pixel, not 8, 24 or 32", bits);
  if (width <= 0 || height == 0 || start < 0) reject("the BMP's header is damaged");
  require_pixel_limit(options, height, width);
  const std::int64_t stored = bits / 8;
  const std::int64_t row_bytes = (stored * width + 3) / 4 * 4;
  if (start + height * row_bytes > std::ssize(file))
    reject("the BMP is truncated: it has {} bytes of {}", file.size(), start + height * row_bytes);
  if (file.size() > 33 && bmp_field<std::int32_t>(file, 30) == 1)
    reject("the BMP is compressed, which is not supported");

  const std::int64_t channels = options.channels > 0 ? options.channels : stored;
  Tensor pixels(DType::kUInt8, {height, width, channels});
  const auto* const rows = reinterpret_cast<const std::uint8_t*>(file.data()) + start;
  for (std::int64_t y = 0; y < height; ++y) {
    convert_bmp_row(rows + (upward_height > 0 ? height - 1 - y : y) * row_bytes, stored,
                    &pixels.mutable_values<std::uint8_t>()[y * width * channels], channels, width);
  }
  return pixels;
}

}  // namespace headrace::cpu
