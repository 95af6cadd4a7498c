#include <headrace/fusion_role.h>

#include "passes/builtin_passes.h"
#include "passes/support/op_details.h"
#include "passes/support/rounding.h"

namespace headrace {
namespace {

void allow_tf32(Rewriter& rewriter, const PassContext& context) {
  rewriter.for_each_node([&](const Node& node) {
    const bool multiplies =
        (is_product(node) && node.op != "DepthwiseConv2dNative") ||
        is_any_of(node, {"_Attention", "_Product", "Conv2DBackpropFilter", "Conv2DBackpropInput"});
    if (!multiplies || node.outputs[0].dtype != DType::kFloat32) return;
    if (const std::optional<Attrs> attrs = with_freedom(node, Freedom::kTf32)) {
      apply_inexact_rule(rewriter, context, node,
                         [&] { return rewriter.add(node.op, node.inputs, *attrs); });
    }
  });
}

}  // namespace

Pass tf32_pass() {
  return {
      .name = "tf32",
      .summary = "Lets the GPU's tensor cores round the float32 operands of products to 10 bits.",
      .run = allow_tf32,
      .is_exact = false};
}

}  // namespace headrace
