#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/matching.h>

#include "passes/builtin_passes.h"
#include "passes/image/pixel_steps.h"

// The resizes compute in float32 whatever they are given, so they can as well read the bytes.
namespace headrace {
namespace {

bool is_float_resize(const Node& node) {
  return is_any_of(node, {"ResizeBilinear", "ResizeBicubic", "ResizeArea", "ScaleAndTranslate"}) &&
         !node.has(kUnknownOp) && node.inputs[0].dtype() == DType::kFloat32;
}

Match resize_bytes(Rewriter& rewriter, const Node& resize) {
  std::vector<const Node*> steps;  // from the last back
  Value image = resize.inputs[0];
  while (image.dtype() == DType::kFloat32 && steps.size() < kMostPixelSteps) {
    const std::optional<Value> source = stepped_image(*image.node);
    if (!source) return {};
    steps.push_back(image.node);
    image = *source;
  }
  if (image.dtype() != DType::kUInt8) return {};
  Attrs attrs = resize.attrs;
  attrs.erase("T");
  std::int64_t added_axes = 0;
  for (const Node* step : steps) {
    if (step->op == "ExpandDims") ++added_axes;
    if (is_any_of(*step, {"ExpandDims", "Identity", "Cast"})) continue;
    if (step->op != "Mul" || attrs.contains("scale") || resize.op != "ResizeBilinear")
      return Decline{step->describe() + " comes between the cast and the resize"};
    const Value& factor = step->inputs[step->inputs[0] == stepped_image(*step) ? 1 : 0];
    attrs.emplace("scale", factor.constant()->item<float>());
  }
  for (; added_axes > 0; --added_axes)
    image = rewriter.add("ExpandDims", {image, rewriter.constant(Tensor::scalar(0))});
  std::vector<Value> inputs = resize.inputs;
  inputs[0] = image;
  return rewriter
      .add({attrs.contains("scale") ? "_ScaledResizeBilinear" : resize.op,
            inputs,
            attrs,
            {},
            awaited_by(rewriter.graph(), steps)})
      .output();
}

void fuse_resizes(Rewriter& rewriter, const PassContext& context) {
  const bool has_resize = may_have_op(
      rewriter.graph(), {"ResizeBilinear", "ResizeBicubic", "ResizeArea", "ScaleAndTranslate"});
  if (!has_resize || context.device != "cpu") return;
  rewriter.for_each_node([&](const Node& node) {
    if (is_float_resize(node))
      apply_rule(rewriter, node, [&] { return resize_bytes(rewriter, node); });
  });
}

}  // namespace

Pass resize_fusion_pass() {
  return {"resize_fusion", "Has a resize read an image's bytes, in place of their cast to floats.",
          fuse_resizes};
}

}  // namespace headrace
