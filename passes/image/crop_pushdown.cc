#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/effects.h>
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
  std::vector<const Node*> identities;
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
               (reader.op == "Identity" || graph.control_inputs(reader).empty()) &&
               stepped_image(reader) == image.output()) {
      if (reader.op == "Identity") readers.identities.push_back(&reader);
      steps.push_back(&reader);
      find_image_readers(graph, reader, steps, readers);
      steps.pop_back();
    } else {
      readers.other = &reader;
    }
  }
}

/// A new node runs just before its first consumer. So this effect, which a damaged file prevented,
/// would happen.
const Node* effect_before_first_use(const Graph& graph, const Node& decoder,
                                    const ImageReaders& readers) {
  const auto is_replaced = [&](const Value& value) {
    return value.node == readers.slices[0].node ||
           std::ranges::count(readers.shapes, value.node, &ImageReader::node) > 0;
  };
  const std::vector<const Node*> nodes = graph.nodes();
  for (const Node* node : std::span(std::ranges::find(nodes, &decoder), nodes.end())) {
    if (std::ranges::any_of(node->inputs, is_replaced) && node != readers.slices[0].node) break;
    const bool is_unseen = node->op == "Assert" || draws_freely(*node);
    if (node->has(kStateful) && !is_unseen) return node;
  }
  return nullptr;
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
  const std::int64_t count = added_axes(reader);
  if (count == 0) return opened.output(0);
  const Value ones = rewriter.constant(Tensor::of(std::vector<std::int32_t>(count, 1)));
  return rewriter.add("ConcatV2", {ones, opened.output(0), rewriter.constant(Tensor::scalar(0))});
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
  spec.control_inputs = rewriter.graph().control_inputs(slice);
  Value image = rewriter.add(std::move(spec)).output();
  for (const Node* step : reader.steps) {
    if (step->op != "ExpandDims") image = repeat_step(rewriter, *step, image);
  }
  return image;
}

void push_crop_into(Rewriter& rewriter, const Node& decoder, std::size_t tries = kMostPixelSteps) {
  ImageReaders readers;
  std::vector<const Node*> steps;
  find_image_readers(rewriter.graph(), decoder, steps, readers);
  if (readers.slices.empty()) return;
  if (readers.slices.size() > 1) return rewriter.decline(decoder, "it has several crops");
  if (readers.other)
    return rewriter.decline(decoder, readers.other->describe() + " needs the whole image");
  if (const Node* effect = effect_before_first_use(rewriter.graph(), decoder, readers))
    return rewriter.decline(decoder, effect->describe() + " would run before its errors");
  const ImageReader& crop = readers.slices[0];
  if (!rewriter.may_rewrite(*crop.node)) return;
  // What replaces the readers of an Identity would go on waiting for it, and so for the decoder.
  if (!readers.identities.empty()) {
    const Node& identity = *readers.identities[0];
    if (rewriter.replace(identity, identity.inputs[0]) && tries > 0)
      push_crop_into(rewriter, decoder, tries - 1);
    return;
  }

  const Node& opened =
      rewriter.add({"_OpenImage",
                    {decoder.inputs[0]},
                    decoder_attrs(decoder),
                    {},
                    rewriter.graph().control_inputs(decoder),
                    {},
                    decoder.origins.empty() ? std::vector{decoder.name} : decoder.origins});
  for (const ImageReader& reader : readers.shapes) {
    if (!rewriter.replace(*reader.node, shape_from_header(rewriter, opened, reader))) return;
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
