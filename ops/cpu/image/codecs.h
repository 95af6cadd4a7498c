#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <headrace/kernel.h>

#include "ops/image/decoding.h"

// Image files to pixels and back. Pixels have the shape [height, width, channels], after an axis of
// frames for the formats that can move. The libraries' error handlers throw Error.
namespace headrace::cpu {

/// Throws if the file is of no known format.
ImageFormat image_format(std::string_view file);

/// What the op that `options` describes makes of a file.
Tensor decode_image(std::string_view file, const DecoderOptions& options,
                    Cancellation& cancellation);

/// For a decoder to call before it allocates anything of the image's size.
void require_pixel_limit(const DecoderOptions& options, std::int64_t height, std::int64_t width,
                         std::int64_t frames = 1);

struct PixelBox {
  std::int64_t top = 0;
  std::int64_t left = 0;
  std::int64_t height = 0;
  std::int64_t width = 0;
};

/// As the header states it, so CMYK has four channels.
Shape stored_jpeg_shape(std::string_view file, Cancellation& cancellation);
Tensor decode_jpeg(std::string_view file, const DecoderOptions& options,
                   Cancellation& cancellation);
/// As DecodeAndCropJpeg: colours are upsampled as if the image ended at the box's sides.
Tensor decode_and_crop_jpeg(std::string_view file, const DecoderOptions& options,
                            const PixelBox& box, Cancellation& cancellation);

/// The shape of `decode_jpeg`'s result, if that cannot fail and `decode_jpeg_part` applies.
std::optional<Shape> sound_jpeg_shape(std::string_view file, const DecoderOptions& options,
                                      Cancellation& cancellation);
/// The very pixels that `decode_jpeg` has in the box.
Tensor decode_jpeg_part(std::string_view file, const DecoderOptions& options, const PixelBox& box,
                        Cancellation& cancellation);

/// Gives uint16 unless uint8 is asked for.
Tensor decode_png(std::string_view file, const DecoderOptions& options, Cancellation& cancellation);
Tensor decode_gif(std::string_view file, const DecoderOptions& options, Cancellation& cancellation);
Tensor decode_webp(std::string_view file, const DecoderOptions& options,
                   Cancellation& cancellation);
Tensor decode_bmp(std::string_view file, const DecoderOptions& options);

std::string encode_jpeg(const Tensor& pixels, const JpegSettings& settings,
                        Cancellation& cancellation);
/// `compression` is zlib's level, or -1.
std::string encode_png(const Tensor& pixels, int compression, Cancellation& cancellation);

}  // namespace headrace::cpu
