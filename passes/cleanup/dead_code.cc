#include <ranges>

#include <headrace/analysis.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

void remove_dead_code(Rewriter& rewriter, const PassContext& /*context*/) {
  if (has_loose_end(rewriter.graph())) {
    const std::vector<const Node*> nodes = rewriter.graph().nodes();
    for (const Node* node : std::views::reverse(nodes)) rewriter.erase_if_dead(*node);
  }
  rewriter.erase_unused_functions();
}

}  // namespace

Pass dead_code_pass() {
  return {"dead_code", "Removes the nodes and functions that nothing needs.", remove_dead_code};
}

}  // namespace headrace
