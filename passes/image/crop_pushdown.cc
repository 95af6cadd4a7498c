#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/matching.h>

#include "passes/builtin_passes.h"
#include "passes/image/pixel_steps.h"

// A crop is usually chosen from the image's shape, so the decoder is split in two. `_OpenImage`
// gives the shape and raises every error that the decoder would, before any random number is drawn.
// `_DecodeSlice` then decodes what the crop keeps.
namespace headrace {
namespace {

/// A node that reads a decoded image, after some pixel steps.
struct ImageReader {
  const Node* node;
  std::vector<const Node*> steps;  // from the decoder on
};

struct ImageReaders {
  std::vector<ImageReader> shapes;
  std::vector<ImageReader> slices;
  const Node* other = nullptr;
};

void find_image_readers(const Graph& graph, const Node& image, std::vector<const Node*>& steps,
                        ImageReaders& readers) {
  for (const Use& use : graph.uses(image)) {
    const Node& reader = *use.consumer;
    const bool is_data = use.input == 0 && !reader.has(kUnknownOp);
    if (is_data && reader.op == "Shape" && reader.outputs[0].dtype == DType::kInt32) {
      readers.shapes.push_back({&reader, steps});
    } else if (is_data && is_any_of(reader, {"Slice", "StridedSlice"})) {
      readers.slices.push_back({&reader, steps});
    } else if (use.port == 0 && steps.size() < kMostPixelSteps &&
               stepped_image(reader) == image.output()) {
      steps.push_back(&reader);
      find_image_readers(graph, reader, steps, readers);
      steps.pop_back();
    } else {
      readers.other = &reader;
    }
  }
}

std::int64_t added_axes(const ImageReader& reader) {
  return std::ranges::count(reader.steps, "ExpandDims", &Node::op);
}

Attrs decoder_attrs(const Node& decoder) {
  Attrs attrs = {{"decoder", decoder.op}};
  for (const auto& entry : decoder.def->defaults) {
    if (entry.first != "dtype") attrs.emplace(entry.first, decoder.attrs.at(entry.first));
  }
  return attrs;
}

Value shape_from_header(Rewriter& rewriter, const Node& opened, const ImageReader& reader) {
  Value shape = opened.output(0);
  if (const std::int64_t count = added_axes(reader); count > 0) {
    const Value ones = rewriter.constant(Tensor::of(std::vector<std::int32_t>(count, 1)));
    shape = rewriter.add("ConcatV2", {ones, shape, rewriter.constant(Tensor::scalar(0))});
  }
  return rewriter.add({"Identity", {shape}, {}, {}, awaited_by(rewriter.graph(), reader.steps)})
      .output();
}

Value decoded_slice(Rewriter& rewriter, const Node& decoder, const Node& opened,
                    const ImageReader& reader) {
  const Node& slice = *reader.node;
  NodeSpec spec{"_DecodeSlice", {decoder.inputs[0], opened.output(1)}, decoder_attrs(decoder)};
  spec.inputs.insert(spec.inputs.end(), slice.inputs.begin() + 1, slice.inputs.end());
  for (const auto& [name, value] : slice.attrs) {
    if (name.ends_with("_mask")) spec.attrs.emplace(name, value);
  }
  spec.attrs.emplace("added_axes", added_axes(reader));
  spec.attrs.emplace("shape", slice.outputs[0].shape);
  spec.control_inputs = awaited_by(rewriter.graph(), reader.steps);
  std::ranges::copy(rewriter.graph().control_inputs(slice),
                    std::back_inserter(spec.control_inputs));
  Value image = rewriter.add(std::move(spec)).output();
  for (const Node* step : reader.steps) {
    if (step->has(kElementwise) || step->op == "Cast") image = repeat_step(rewriter, *step, image);
  }
  return image;
}

void push_crop_into(Rewriter& rewriter, const Node& decoder) {
  ImageReaders readers;
  std::vector<const Node*> steps;
  find_image_readers(rewriter.graph(), decoder, steps, readers);
  if (readers.slices.empty()) return;
  if (readers.slices.size() > 1) return rewriter.decline(decoder, "it has several crops");
  if (readers.other)
    return rewriter.decline(decoder, readers.other->describe() + " needs the whole image");
  const ImageReader& crop = readers.slices[0];
  if (!rewriter.may_rewrite(*crop.node)) return;

  const Node& opened =
      rewriter.add({"_OpenImage",
                    {decoder.inputs[0]},
                    decoder_attrs(decoder),
                    {},
                    rewriter.graph().control_inputs(decoder),
                    {},
                    decoder.origins.empty() ? std::vector{decoder.name} : decoder.origins});
  if (!readers.shapes.empty()) {
    std::vector<Value> old_shapes;
    std::vector<Value> new_shapes;
    for (const ImageReader& reader : readers.shapes) {
      old_shapes.push_back(reader.node->output());
      new_shapes.push_back(shape_from_header(rewriter, opened, reader));
    }
    if (!rewriter.replace_each(old_shapes, new_shapes)) return;
  }
  rewriter.replace(*crop.node, decoded_slice(rewriter, decoder, opened, crop));
}

void push_crops(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!may_have_op(rewriter.graph(), {"DecodeJpeg", "DecodeImage"})) return;
  rewriter.for_each_node([&](const Node& node) {
    if (is_any_of(node, {"DecodeJpeg", "DecodeImage"}) && node.outputs[0].dtype == DType::kUInt8)
      push_crop_into(rewriter, node);
  });
}

}  // namespace

Pass crop_pushdown_pass() {
  return {"crop_pushdown", "Decodes only the part of a JPEG that a crop keeps.", push_crops};
}

}  // namespace headrace
