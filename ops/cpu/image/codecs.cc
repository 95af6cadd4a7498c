#include "ops/cpu/image/codecs.h"

#include "core/fail.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

const char* image_format_name(ImageFormat format) {
  return std::array{"JPEG", "PNG", "GIF", "BMP", "WebP"}.at(static_cast<int>(format));
}

Tensor decode_as_stored(ImageFormat format, std::string_view file, const DecoderOptions& options,
                        Cancellation& cancellation) {
  switch (format) {
    case ImageFormat::kJpeg:
      return decode_jpeg(file, options, cancellation);
    case ImageFormat::kPng:
      return decode_png(file, options, cancellation);
    case ImageFormat::kGif:
      return decode_gif(file, options, cancellation);
    case ImageFormat::kWebP:
      return decode_webp(file, options, cancellation);
    default:
      return decode_bmp(file, options);
  }
}

Tensor with_pixel_dtype(const Tensor& stored, DType dtype) {
  if (stored.dtype() == dtype) return stored;
  Tensor pixels = cast(stored, dtype);
  if (dtype == DType::kUInt16) {
    for (std::uint16_t& value : pixels.mutable_values<std::uint16_t>()) value <<= 8;
  } else {
    const auto scale = static_cast<float>(1.0 / (stored.dtype() == DType::kUInt8 ? 0xFF : 0xFFFF));
    for (float& value : pixels.mutable_values<float>()) value *= scale;
  }
  return pixels;
}

}  // namespace

ImageFormat image_format(std::string_view file) {
  if (file.starts_with("\xFF\xD8\xFF")) return ImageFormat::kJpeg;
  if (file.starts_with("\x89PNG\r\n\x1A\n")) return ImageFormat::kPng;
  if (file.starts_with("GIF8")) return ImageFormat::kGif;
  if (file.starts_with("BM")) return ImageFormat::kBmp;
  if (file.starts_with("RIFF") && file.size() >= 12 && file.substr(8, 4) == "WEBP")
    return ImageFormat::kWebP;
  if (file.empty()) reject("the image file is empty");
  reject("the file is not a JPEG, PNG, GIF, BMP or WebP image");
}

void require_pixel_limit(const DecoderOptions& options, std::int64_t height, std::int64_t width,
                         std::int64_t frames) {
  if (height * width <= options.most_pixels / frames) return;
  fail(ErrorCode::kResourceExhausted, "an image of {}x{}{} is past the limit of {} pixels", height,
       width, frames > 1 ? fmt::format(" in {} frames", frames) : "", options.most_pixels);
}

Tensor decode_image(std::string_view file, const DecoderOptions& options,
                    Cancellation& cancellation) {
  using enum ImageFormat;
  const ImageFormat format = image_format(file);
  const ImageFormat named = options.named_format;
  if (named != kAny && (named == kBmp) != (format == kBmp)) {
    reject("the file is a {}, which the decoder of {} does not read; use decode_image",
           image_format_name(format), image_format_name(named));
  }
  Tensor pixels =
      with_pixel_dtype(decode_as_stored(format, file, options, cancellation), options.dtype);
  const Shape& shape = pixels.shape();
  const bool has_frames = shape.rank() == 4;
  const bool wants_frames =
      named == kAny ? has_frames && options.expands_animations : named == kGif || named == kWebP;
  if (has_frames == wants_frames) return pixels;
  if (wants_frames) return pixels.reshaped(chained_shape({1}, shape));
  if (shape[0] > 1) {
    reject("the {} has {} frames; use decode_image", image_format_name(format), shape[0]);
  }
  return pixels.reshaped(sub_shape(shape, 1, 4));
}

}  // namespace headrace::cpu
