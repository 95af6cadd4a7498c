#include <algorithm>
#include <cmath>

#include <headrace/fusion_role.h>
#include <headrace/matching.h>

#include "passes/builtin_passes.h"
#include "passes/support/op_details.h"

namespace headrace {
namespace {

/// Weight decay leaves such numbers in channels that training has given up.
bool has_tiny_weights(const Node& product) {
  constexpr float kTiny = 0x1p-64F;  // times another as small is subnormal
  const Tensor* const weights = product.inputs[1].constant();
  if (!weights || weights->dtype() != DType::kFloat32) return false;
  const auto is_tiny = [](float weight) { return weight != 0 && std::abs(weight) < kTiny; };
  return std::ranges::count_if(weights->values<float>(), is_tiny) > 0;
}

void flush_subnormals(Rewriter& rewriter, const PassContext& context) {
  if (context.device != "cpu") return;
  rewriter.for_each_node([&](const Node& node) {
    // A sharp softmax gives subnormal weights.
    if (node.op != "_Attention" && !(is_product(node) && has_tiny_weights(node))) return;
    if (const std::optional<Attrs> attrs = with_freedom(node, Freedom::kFlush)) {
      apply_inexact_rule(rewriter, context, node,
                         [&] { return rewriter.add(node.op, node.inputs, *attrs); });
    }
  });
}

}  // namespace

Pass subnormal_flushing_pass() {
  return {.name = "subnormal_flushing",
          .summary = "Lets attention, and products with tiny weights, take subnormals for zero.",
          .run = flush_subnormals,
          .is_exact = false};
}

}  // namespace headrace
