#include <map>

#include "core/fail.h"
#include "ops/image/decoding.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

constexpr double kNsPerImageFile = 1e6;

int attr_among(const Node& node, const char* name, std::initializer_list<int> choices,
               const char* listed) {
  const auto value = node.attr<std::int64_t>(name);
  if (std::ranges::count(choices, value) == 0)
    reject("{} is {}, but must be {}", name, value, listed);
  return static_cast<int>(value);
}

int attr_between(const Node& node, const char* name, int low, int high) {
  const auto value = node.attr<std::int64_t>(name);
  if (value < low || value > high) reject("{} is {}, not in [{}, {}]", name, value, low, high);
  return static_cast<int>(value);
}

void read_jpeg_options(const Node& node, DecoderOptions& options) {
  options.ratio = attr_among(node, "ratio", {1, 2, 4, 8}, "1, 2, 4 or 8");
  options.has_fancy_upscaling = node.attr<bool>("fancy_upscaling");
  options.has_accurate_dct =
      position_of_choice(node, "dct_method", {"INTEGER_ACCURATE", "INTEGER_FAST", ""}) == 0;
  options.recovers_truncated = node.attr<bool>("try_recover_truncated");
  options.acceptable_fraction = node.attr<float>("acceptable_fraction");
}

Shape decoded_image_shape(const Node& node) {
  require_rank(node.inputs[0].shape(), 0, "the contents");
  const DecoderOptions options = DecoderOptions::of(node);
  if (options.named_format == ImageFormat::kAny && options.expands_animations)
    return Shape::unknown();
  const bool has_frames =
      options.named_format == ImageFormat::kGif || options.named_format == ImageFormat::kWebP;
  Shape shape = Shape::of_rank(has_frames ? 4 : 3);
  if (options.channels > 0) shape.back() = options.channels;
  return shape;
}

Shape cropped_jpeg_shape(const Node& node) {
  Shape shape = decoded_image_shape(node);
  if (!node.inputs[1].shape().is_compatible_with({4}))
    reject("the crop window must have shape [4], but has {}", to_string(node.inputs[1].shape()));
  if (const auto window = constant_dims(node, 1)) {
    if ((*window)[2] <= 0 || (*window)[3] <= 0) reject("the crop window is empty");
    shape[0] = (*window)[2];
    shape[1] = (*window)[3];
  }
  return shape;
}

Shape encoded_jpeg_shape(const Node& node) {
  JpegSettings::of(node);
  require_rank(node.inputs[0].shape(), 3, "the image");
  return {};
}

Shape encoded_pngs_shape(const Node& node) {
  attr_between(node, "compression", -1, 9);
  const Shape& images = node.inputs[0].shape();
  require_least_rank(images, 3, "the images");
  return images.has_rank() ? sub_shape(images, 0, images.rank() - 3) : images;
}

OpDef decoder_op(const char* name, const char* signature = "contents: string -> image: uint8") {
  return OpDef(name, signature).shape(decoded_image_shape).cost([](const Node& /*node*/) {
    return kNsPerImageFile;
  });
}

OpDef jpeg_decoder_op(const char* name, const char* signature) {
  return decoder_op(name, signature)
      .attr("channels", 0)
      .attr("ratio", 1)
      .attr("fancy_upscaling", true)
      .attr("try_recover_truncated", false)
      .attr("acceptable_fraction", 1.0F)
      .attr("dct_method", "");
}

void add_encoder_ops(OpRegistry& ops) {
  const auto cost = [](const Node& node) {
    return 5 * static_cast<double>(node.inputs[0].shape().num_elements());
  };
  ops.add(OpDef("EncodeJpeg", "image: uint8 -> contents: string")
              .attr("format", "")
              .attr("quality", 95)
              .attr("progressive", false)
              .attr("optimize_size", false)
              .attr("chroma_downsampling", true)
              .attr("density_unit", "in")
              .attr("x_density", 300)
              .attr("y_density", 300)
              .attr("xmp_metadata", "")
              .shape(encoded_jpeg_shape)
              .cost(cost));
  ops.add(OpDef("EncodeJpegVariableQuality", "images: uint8, quality: int32 -> contents: string")
              .shape(encoded_jpeg_shape)
              .cost(cost));
  ops.add(OpDef("EncodePng", "image: T -> contents: string")
              .attr("compression", -1)
              .shape(encoded_pngs_shape)
              .cost(cost));
}

}  // namespace

DecoderOptions DecoderOptions::of(const Node& node) {
  using enum ImageFormat;
  static const std::map<std::string_view, ImageFormat> kFormats = {
      {"DecodeJpeg", kJpeg}, {"DecodeAndCropJpeg", kJpeg}, {"DecodePng", kPng},
      {"DecodeGif", kGif},   {"DecodeBmp", kBmp},          {"DecodeWebP", kWebP},
      {"DecodeImage", kAny}};
  const std::string& op = node.op.starts_with('_') ? node.attr<std::string>("decoder") : node.op;
  const auto found = kFormats.find(op);
  if (found == kFormats.end()) reject("'{}' is no op that decodes images", op);
  const ImageFormat format = found->second;
  DecoderOptions options{format};
  options.channels =
      format == kGif ? 3 : attr_among(node, "channels", {0, 1, 3, 4}, "0, 1, 3 or 4");
  if (node.def->defaults.contains("dtype")) options.dtype = node.attr<DType>("dtype");
  const bool has_dtype = options.dtype == DType::kUInt8 ||
                         (options.dtype == DType::kUInt16 && format != kWebP) ||
                         (options.dtype == DType::kFloat32 && format == kAny);
  if (!has_dtype) reject("{} cannot give {}", op, to_string(Type{options.dtype, {}}));
  if (format == kAny) options.expands_animations = node.attr<bool>("expand_animations");
  if (format == kJpeg) read_jpeg_options(node, options);
  return options;
}

JpegSettings JpegSettings::of(const Node& node) {
  constexpr int kMostDensity = 0xFFFF;
  constexpr std::array kChannelsOfFormat = {0, 1, 3};
  if (node.op != "EncodeJpeg") return {};
  return {
      .channels = kChannelsOfFormat[position_of_choice(node, "format", {"", "grayscale", "rgb"})],
      .quality = attr_between(node, "quality", 0, 100),
      .is_progressive = node.attr<bool>("progressive"),
      .optimizes_size = node.attr<bool>("optimize_size"),
      .downsamples_chroma = node.attr<bool>("chroma_downsampling"),
      .density_unit = 1 + position_of_choice(node, "density_unit", {"in", "cm"}),
      .x_density = attr_between(node, "x_density", 0, kMostDensity),
      .y_density = attr_between(node, "y_density", 0, kMostDensity),
      .xmp_metadata = node.attr<std::string>("xmp_metadata")};
}

void add_codec_ops(OpRegistry& ops) {
  ops.add(jpeg_decoder_op("DecodeJpeg", "contents: string -> image: uint8"));
  ops.add(
      jpeg_decoder_op("DecodeAndCropJpeg", "contents: string, crop_window: int32 -> image: uint8")
          .shape(cropped_jpeg_shape));
  ops.add(decoder_op("DecodeGif"));
  ops.add(decoder_op("DecodeBmp").attr("channels", 0));
  const auto typed_decoder_op = [](const char* name) {
    return decoder_op(name, "contents: string -> image: dtype")
        .attr("channels", 0)
        .attr("dtype", DType::kUInt8);
  };
  ops.add(typed_decoder_op("DecodePng"));
  ops.add(typed_decoder_op("DecodeWebP"));
  ops.add(typed_decoder_op("DecodeImage").attr("expand_animations", true));
  ops.add(OpDef("ExtractJpegShape", "contents: string -> image_shape: output_type")
              .attr("output_type", DType::kInt32)
              .shape([](const Node& node) {
                require_rank(node.inputs[0].shape(), 0, "the contents");
                return Shape{3};
              }));
  add_encoder_ops(ops);
}

}  // namespace headrace
