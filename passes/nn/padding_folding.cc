#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/matching.h>
#include <headrace/shape_rules.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

/// The kernels multiply by padding as they would by stored zeros, so no bit changes.
Match fold_padding(Rewriter& rewriter, const Node& convolution) {
  const Node& pad = *convolution.inputs[0].node;
  const Tensor* given = pad.inputs[1].constant();
  if (convolution.attr<std::string>("padding") != "VALID")
    return Decline{"it has padding of its own"};
  if (!given || given->shape() != Shape{4, 2}) return Decline{"the padding is not constant"};
  if (rewriter.graph().use_count(pad) > 1) return Decline{"the padded image has other uses"};
  const Tensor wide = cast(*given, DType::kInt64);
  const std::vector amounts(wide.values<std::int64_t>().begin(), wide.values<std::int64_t>().end());
  const std::size_t channels = is_channels_first(convolution) ? 2 : 6;
  for (const std::size_t place : {std::size_t{0}, std::size_t{1}, channels, channels + 1}) {
    if (amounts[place] != 0) return Decline{"it pads the batch or the channels"};
  }
  Attrs attrs = convolution.attrs;
  attrs.insert_or_assign("padding", "EXPLICIT");
  attrs.insert_or_assign("explicit_paddings", amounts);
  return rewriter.add(convolution.op, {pad.inputs[0], convolution.inputs[1]}, attrs);
}

void fold_paddings(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!may_have_op(rewriter.graph(), {"Pad"})) return;
  rewriter.for_each_node([&](const Node& node) {
    if (!is_any_of(node, {"Conv2D", "DepthwiseConv2dNative"}) || node.has(kUnknownOp)) return;
    const Node& input = *node.inputs[0].node;
    if (input.op == "Pad" && !input.has(kUnknownOp))
      apply_rule(rewriter, node, [&] { return fold_padding(rewriter, node); });
  });
}

}  // namespace

Pass padding_folding_pass() {
  return {"padding_folding", "Has a convolution supply the zeros of a Pad before it.",
          fold_paddings};
}

}  // namespace headrace
