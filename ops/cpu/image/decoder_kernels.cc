#include "core/elements.h"
#include "core/fail.h"
#include "ops/cpu/base/view_copy.h"
#include "ops/cpu/image/codecs.h"
#include "ops/shapes/extents.h"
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

Kernel make_open_image(const KernelSetup& setup) {
  return [options = DecoderOptions::of(setup.node)](KernelContext& context) {
    const std::string& file = image_file(context);
    const std::optional<Shape> sound = image_format(file) == ImageFormat::kJpeg
                                           ? sound_jpeg_shape(file, options, context.cancellation())
                                           : std::nullopt;
    // An empty tensor still tells the shape.
    Tensor pixels = sound ? Tensor(DType::kUInt8, chained_shape({0}, *sound))
                          : decode_image(file, options, context.cancellation());
    context.set_output(0, index_vector(DType::kInt32, sound.value_or(pixels.shape())));
    context.set_output(1, std::move(pixels));
  };
}

/// The box of whole pixels that a view of an image of this shape is, if it is one.
std::optional<PixelBox> box_of_view(const View& view, const Shape& image) {
  const int first = view.shape.rank() - 3;
  if (first < 0 || view.shape.num_elements() == 0 || extent(view.shape, 0, first) != 1 ||
      view.shape.back() != image[2]) {
    return std::nullopt;
  }
  const Dims strides = row_major_strides(image);
  for (int axis = 0; axis < 3; ++axis) {
    if (view.shape[first + axis] > 1 && view.strides[first + axis] != strides[axis])
      return std::nullopt;
  }
  const PixelBox box{view.offset / strides[0], view.offset % strides[0] / strides[1],
                     view.shape[first], view.shape[first + 1]};
  const bool is_inside = view.offset % strides[1] == 0 && box.left + box.width <= image[1];
  return is_inside ? std::optional(box) : std::nullopt;
}

Kernel make_decode_slice(const KernelSetup& setup) {
  Node slice = setup.node;
  slice.op = slice.inputs.size() == 4 ? "Slice" : "StridedSlice";
  return [options = DecoderOptions::of(setup.node), slicer = Slicer(slice),
          added = Shape(Dims::filled(slice.attr<std::int64_t>("added_axes"), 1)),
          declared = slice.outputs[0].shape](KernelContext& context) {
    const std::string& file = image_file(context);
    Tensor pixels = context.input(1);
    const bool is_pending = pixels.rank() == 4 && pixels.shape()[0] == 0;
    const Shape image = is_pending ? sub_shape(pixels.shape(), 1, 4) : pixels.shape();
    std::vector<Dims> indices;
    for (int i = 2; i < context.input_count(); ++i) {
      require_rank(context.input(i).shape(), 1, "the indices");
      indices.push_back(to_dims(context.input(i)));
    }
    if (image.num_elements() == 0) reject("the image has no pixels");
    const View view = slicer.view(chained_shape(added, image), indices, 0);
    if (!declared.is_compatible_with(view.shape))
      reject("the slice has shape {}, not {}", to_string(view.shape), to_string(declared));
    if (is_pending) {
      if (const std::optional<PixelBox> box = box_of_view(view, image)) {
        pixels = decode_jpeg_part(file, options, *box, context.cancellation());
        return context.set_output(0, pixels.reshaped(view.shape));
      }
      pixels = decode_jpeg(file, options, context.cancellation()).reshaped(image);
    }
    copy_view(context, pixels, view, context.allocate_output(0, DType::kUInt8, view.shape),
              View::whole(view.shape));
  };
}

}  // namespace

void add_decoder_kernels(Device& device) {
  for (const char* op :
       {"DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "DecodeWebP", "DecodeImage"}) {
    device.add(op, make_image_decoder);
  }
  device.add("DecodeAndCropJpeg", make_decode_and_crop);
  device.add("_OpenImage", make_open_image);
  device.add("_DecodeSlice", make_decode_slice);
  device.add("ExtractJpegShape", make_extract_jpeg_shape);
}

}  // namespace headrace::cpu
