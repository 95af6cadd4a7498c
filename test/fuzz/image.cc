// An image file, and then five bytes that choose how to decode it and a part of it.

#include "core/elements.h"
#include "ops/cpu/image/codecs.h"
#include "test/fuzz/frame/frame.h"

namespace headrace {
namespace {

DecoderOptions options_from(std::uint8_t bits) {
  DecoderOptions options;
  options.most_pixels = 1 << 16;
  options.channels = std::array{0, 1, 3, 4}[bits % 4];
  options.expands_animations = (bits & 4) == 0;
  options.recovers_truncated = (bits & 8) != 0;
  options.acceptable_fraction = (bits & 16) != 0 ? 0.25F : 1;
  options.ratio = (bits & 32) != 0 ? 2 : 1;
  options.has_fancy_upscaling = (bits & 64) == 0;
  options.dtype = (bits & 128) != 0 ? DType::kUInt16 : DType::kUInt8;
  return options;
}

void check_jpeg_part(std::string_view file, const DecoderOptions& options,
                     const std::uint8_t* choices, Cancellation& cancellation) {
  is_accepted([&] {
    cpu::decode_and_crop_jpeg(file, options, {choices[0], choices[1], choices[2], choices[3]},
                              cancellation);
  });
  std::optional<Shape> shape;
  is_accepted([&] { shape = cpu::sound_jpeg_shape(file, options, cancellation); });
  if (!shape) return;
  const Tensor whole = cpu::decode_jpeg(file, options, cancellation);
  require(whole.shape() == *shape, "a sound file has the shape that its header states");
  cpu::PixelBox box{choices[0] % (*shape)[0], choices[1] % (*shape)[1]};
  box.height = 1 + choices[2] % ((*shape)[0] - box.top);
  box.width = 1 + choices[3] % ((*shape)[1] - box.left);
  Tensor wanted(DType::kUInt8, {box.height, box.width, (*shape)[2]});
  const Dims strides = row_major_strides(*shape);
  gather_strided(DType::kUInt8,
                 &whole.values<std::uint8_t>()[box.top * strides[0] + box.left * strides[1]],
                 wanted.shape(), strides, 0, wanted.size(), wanted.mutable_data());
  require(cpu::decode_jpeg_part(file, options, box, cancellation) == wanted,
          "a part has the pixels of the whole");
}

}  // namespace
}  // namespace headrace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace headrace;
  constexpr std::size_t kChoices = 5;
  if (size < kChoices) return 0;
  const std::string_view file = as_text(data, size - kChoices);
  const std::uint8_t* const choices = data + file.size();
  const DecoderOptions options = options_from(choices[0]);
  std::atomic<bool> cancelled = false;
  Cancellation cancellation(cancelled);
  is_accepted([&] { cpu::decode_image(file, options, cancellation); });
  if (file.starts_with("\xFF\xD8")) check_jpeg_part(file, options, choices + 1, cancellation);
  return 0;
}
