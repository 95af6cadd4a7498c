#include <headrace/formula.h>
#include <headrace/fusion.h>
#include <headrace/kernel.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

void expand_for_fusion(Rewriter& rewriter, const PassContext& context) {
  expand_composites(rewriter, [&](const Node& node) {
    return is_kept_unfused(node) || (context.kernels && context.kernels->has_kernel(node.op));
  });
}

}  // namespace

Pass composite_expansion_pass() {
  return {.name = "composite_expansion",
          .summary = "Puts its formula in the place of a composite op that has no kernel.",
          .run = expand_for_fusion};
}

}  // namespace headrace
