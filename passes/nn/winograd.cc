#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/matching.h>

#include "passes/builtin_passes.h"
#include "passes/support/op_details.h"

namespace headrace {
namespace {

bool has_only_ones(const Node& node, const char* attr) {
  return std::ranges::all_of(node.list_attr<std::int64_t>(attr),
                             [](std::int64_t step) { return step == 1; });
}

Match allow_winograd(Rewriter& rewriter, const PassContext& context, const Node& node) {
  const Shape& filter = node.inputs[1].shape();
  const std::optional<Attrs> attrs = with_freedom(node, Freedom::kWinograd);
  if (!attrs || filter.rank() != 4 || filter[0] != 3 || filter[1] != 3) return {};
  if (!has_only_ones(node, "strides") || !has_only_ones(node, "dilations"))
    return Decline{"it has strides or dilations"};
  if (std::min(filter[2], filter[3]) < context.option<std::int64_t>("min_channels"))
    return Decline{"it has too few channels to pay for the transforms"};
  if (!node.inputs[1].constant()) return Decline{"its filter is not constant"};
  return rewriter.add(node.op, node.inputs, *attrs);
}

void allow_winograd_everywhere(Rewriter& rewriter, const PassContext& context) {
  if (context.device != "cpu" || !may_have_op(rewriter.graph(), {"Conv2D"})) return;
  rewriter.for_each_node([&](const Node& node) {
    if (node.op != "Conv2D" || node.outputs[0].dtype != DType::kFloat32) return;
    apply_inexact_rule(rewriter, context, node,
                       [&] { return allow_winograd(rewriter, context, node); });
  });
}

}  // namespace

Pass winograd_pass() {
  return {.name = "winograd",
          .summary = "Lets a 3x3 convolution on the CPU do with 16 products in place of 36.",
          .run = allow_winograd_everywhere,
          .options = {{"min_channels", 32}},
          .is_exact = false};
}

}  // namespace headrace
