#pragma once

#include <string>

#include <headrace/node.h>

// The attributes of the ops that decode and encode images. Reading them throws if they are invalid.
namespace headrace {

/// Over all frames. A few bytes of a header can ask for any size.
inline constexpr std::int64_t kMostImagePixels = std::int64_t{1} << 27;

enum class ImageFormat : std::uint8_t { kJpeg, kPng, kGif, kBmp, kWebP, kAny };

struct DecoderOptions {
  static DecoderOptions of(const Node& node);

  ImageFormat named_format = ImageFormat::kAny;  // in the op's name
  int channels = 0;                              // 0 for those of the file
  DType dtype = DType::kUInt8;
  bool expands_animations = true;
  std::int64_t most_pixels = kMostImagePixels;

  // For JPEG.
  int ratio = 1;
  bool has_fancy_upscaling = true;
  bool has_accurate_dct = false;
  bool recovers_truncated = false;
  float acceptable_fraction = 1;
};

struct JpegSettings {
  static JpegSettings of(const Node& node);

  int channels = 0;  // 0 for 1 or 3
  int quality = 95;
  bool is_progressive = false;
  bool optimizes_size = false;
  bool downsamples_chroma = true;
  int density_unit = 1;  // 1 for inches, 2 for centimetres
  int x_density = 300;
  int y_density = 300;
  std::string xmp_metadata = {};
};

}  // namespace headrace
