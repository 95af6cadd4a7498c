#include "core/elements.h"
#include "core/fail.h"
#include "ops/cpu/image/codecs.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

const std::string& image_file(const KernelContext& context) {
  require_rank(context.input(0).shape(), 0, "the contents");
  return context.input(0).item<std::string>();
}

const std::string& jpeg_file(const KernelContext& context) {
  const std::string& file = image_file(context);
  if (image_format(file) != ImageFormat::kJpeg) reject("the file is an image, but not a JPEG");
  return file;
}

Kernel make_image_decoder(const KernelSetup& setup) {
  return [options = DecoderOptions::of(setup.node)](KernelContext& context) {
    context.set_output(0, decode_image(image_file(context), options, context.cancellation()));
  };
}

Kernel make_decode_and_crop(const KernelSetup& setup) {
  return [options = DecoderOptions::of(setup.node)](KernelContext& context) {
    const Tensor& window = context.input(1);
    if (window.shape() != Shape{4})
      reject("the crop window must have shape [4], but has {}", to_string(window.shape()));
    const Dims box = to_dims(window);
    context.set_output(
        0, decode_and_crop_jpeg(jpeg_file(context), options, {box[0], box[1], box[2], box[3]},
                                context.cancellation()));
  };
}

Kernel make_extract_jpeg_shape(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    const Shape shape = stored_jpeg_shape(jpeg_file(context), context.cancellation());
    context.set_output(0, index_vector(dtype, shape));
  };
}

}  // namespace

void add_decoder_kernels(Device& device) {
  for (const char* op :
       {"DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "DecodeWebP", "DecodeImage"}) {
    device.add(op, make_image_decoder);
  }
  device.add("DecodeAndCropJpeg", make_decode_and_crop);
  device.add("ExtractJpegShape", make_extract_jpeg_shape);
}

}  // namespace headrace::cpu
