#include <memory>

#include <webp/decode.h>
#include <webp/demux.h>

#include "core/fail.h"
#include "ops/cpu/image/codecs.h"

namespace headrace::cpu {
namespace {

/// Always with four channels.
Tensor decode_webp_animation(const WebPData& data, const DecoderOptions& options,
                             Cancellation& cancellation) {
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo info;
  if (!decoder || !WebPAnimDecoderGetInfo(decoder.get(), &info) || info.frame_count == 0)
    reject("the WebP animation is damaged or truncated");
  const std::int64_t count = options.expands_animations ? info.frame_count : 1;
  require_pixel_limit(options, info.canvas_height, info.canvas_width, count);
  Tensor pixels(DType::kUInt8, {count, info.canvas_height, info.canvas_width, 4});
  const std::int64_t size = pixels.size() / count;
  for (std::int64_t i = 0; i < count; ++i) {
    cancellation.check(5 * size);
    std::uint8_t* canvas = nullptr;
    int time = 0;
    if (!WebPAnimDecoderGetNext(decoder.get(), &canvas, &time))
      reject("frame {} of the WebP is damaged", i);
    std::copy_n(canvas, size, &pixels.mutable_values<std::uint8_t>()[i * size]);
  }
  return pixels;
}

}  // namespace

Tensor decode_webp(std::string_view file, const DecoderOptions& options,
                   Cancellation& cancellation) {
  if (options.dtype != DType::kUInt8) reject("a WebP can only be decoded to uint8");
  const WebPData data = {reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK)
    reject("the WebP's header is damaged or truncated");
  require_pixel_limit(options, features.height, features.width);
  const int channels = features.has_alpha || features.has_animation ? 4 : 3;
  if (options.channels != 0 && options.channels != channels)
    reject("a WebP of {} channels cannot be decoded to {}", channels, options.channels);
  if (features.has_animation) return decode_webp_animation(data, options, cancellation);
  Tensor pixels(DType::kUInt8, {1, features.height, features.width, channels});
  const auto decode = channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (!decode(data.bytes, data.size, pixels.mutable_values<std::uint8_t>().data(),
              pixels.byte_size(), features.width * channels)) {
    reject("the WebP is damaged or truncated");
  }
  return pixels;
}

}  // namespace headrace::cpu
