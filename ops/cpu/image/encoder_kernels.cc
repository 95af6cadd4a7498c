#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/image/codecs.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

Kernel make_jpeg_encoder(const KernelSetup& setup) {
  return [given = JpegSettings::of(setup.node)](KernelContext& context) {
    require_rank(context.input(0).shape(), 3, "the image");
    JpegSettings settings = given;
    if (context.input_count() > 1) {
      require_rank(context.input(1).shape(), 0, "the quality");
      settings.quality = context.input(1).item<std::int32_t>();
      if (settings.quality < 0 || settings.quality > 100)
        reject("the quality is {}, not in [0, 100]", settings.quality);
    }
    context.set_output(
        0, Tensor::scalar(encode_jpeg(context.input(0), settings, context.cancellation())));
  };
}

Kernel make_png_encoder(const KernelSetup& setup) {
  const DType dtype = setup.node.inputs[0].dtype();
  if (dtype != DType::kUInt8 && dtype != DType::kUInt16) fail_unsupported(dtype);
  const auto compression = static_cast<int>(setup.node.attr<std::int64_t>("compression"));
  return [=](KernelContext& context) {
    const Tensor& images = context.input(0);
    require_least_rank(images.shape(), 3, "the images");
    if (images.size() == 0) reject("images of shape {} are empty", to_string(images.shape()));
    const int outer = images.rank() - 3;
    const Shape shape = sub_shape(images.shape(), outer, images.rank());
    Tensor& files = context.allocate_output(0, DType::kString, sub_shape(images.shape(), 0, outer));
    for (std::int64_t i = 0; std::string & file : files.mutable_values<std::string>()) {
      const void* const pixels = element_at(images.data(), dtype, i++ * shape.num_elements());
      file = encode_png(Tensor::view(dtype, shape, pixels), compression, context.cancellation());
    }
  };
}

}  // namespace

void add_encoder_kernels(Device& device) {
  device.add("EncodeJpeg", make_jpeg_encoder);
  device.add("EncodeJpegVariableQuality", make_jpeg_encoder);
  device.add("EncodePng", make_png_encoder);
}

}  // namespace headrace::cpu
