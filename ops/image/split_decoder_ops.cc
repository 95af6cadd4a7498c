#include <headrace/rewriter.h>

#include "core/fail.h"
#include "ops/image/decoding.h"
#include "ops/shapes/schemas.h"

// The two halves that `crop_pushdown` makes of a decoder. `_OpenImage` gives an image's shape. If a
// part of the file can be decoded alone and without an error, `pixels` is empty, and otherwise it
// is the whole image. `_DecodeSlice` is a Slice, or with three lists of indices a StridedSlice, of
// that image with `added_axes` axes in front.
namespace headrace {
namespace {

std::vector<Shape> opened_image_shapes(const Node& node) {
  require_rank(node.inputs[0].shape(), 0, "the contents");
  const DecoderOptions options = DecoderOptions::of(node);
  const bool may_move = options.named_format != ImageFormat::kJpeg && options.expands_animations;
  return {Shape{may_move ? kUnknownDim : 3}, Shape::unknown()};
}

Shape decoded_slice_shape(const Node& node) {
  DecoderOptions::of(node);
  if (node.inputs.size() != 4 && node.inputs.size() != 5)
    reject("it needs 2 or 3 lists of indices");
  const auto axes = node.attr<std::int64_t>("added_axes");
  if (axes < 0 || axes > kMaxRank / 2) reject("it cannot add {} axes", axes);
  return shape_attr(node, "shape");
}

/// Always gives the whole image.
std::vector<Value> export_open_image(const Node& node, Rewriter& rewriter) {
  const auto& decoder = node.attr<std::string>("decoder");
  Attrs attrs;
  for (const auto& entry : rewriter.graph().ops().find(decoder).defaults) {
    if (const auto found = node.attrs.find(entry.first); found != node.attrs.end())
      attrs.insert(*found);
  }
  const Value pixels = rewriter.add(decoder, node.inputs, attrs);
  return {rewriter.add("Shape", {pixels}), pixels};
}

std::vector<Value> export_decode_slice(const Node& node, Rewriter& rewriter) {
  std::vector<Value> inputs(node.inputs.begin() + 1, node.inputs.end());
  for (std::int64_t i = 0; i < node.attr<std::int64_t>("added_axes"); ++i)
    inputs[0] = rewriter.add("ExpandDims", {inputs[0], rewriter.constant(Tensor::scalar(0))});
  if (inputs.size() == 3) return {rewriter.add("Slice", inputs)};
  Attrs masks = node.attrs;
  std::erase_if(masks, [](const auto& attr) { return !attr.first.ends_with("_mask"); });
  return {rewriter.add("StridedSlice", inputs, masks)};
}

}  // namespace

void add_split_decoder_ops(OpRegistry& ops) {
  const auto split_op = [&](const char* name, const char* signature) {
    OpDef def(name, signature);
    def.defaults = ops.find("DecodeJpeg").defaults;
    return def.attr("decoder", "DecodeJpeg").attr("expand_animations", true);
  };
  ops.add(split_op("_OpenImage", "contents: string -> shape: int32, pixels: uint8")
              .shapes(opened_image_shapes)
              .exported_as(export_open_image));
  OpDef slice = with_slice_masks(split_op(
      "_DecodeSlice", "contents: string, pixels: uint8, indices: N*Index -> output: uint8"));
  ops.add(slice.attr("added_axes", 0)
              .attr("shape", Shape::unknown())
              .shape(decoded_slice_shape)
              .exported_as(export_decode_slice));
}

}  // namespace headrace
