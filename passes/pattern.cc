#include <headrace/analysis.h>
#include <headrace/pattern.h>

namespace headrace {

Pass pattern_pass(std::string name, std::string op, Pattern pattern) {
  std::string summary = "Rewrites " + op + " nodes.";
  const auto run = [op, pattern = std::move(pattern)](Rewriter& rewriter,
                                                      const PassContext& context) {
    if (!may_have_op(rewriter.graph(), {op})) return;
    rewriter.for_each_node([&](const Node& node) {
      if (node.op != op) return;
      const Match match = pattern(node, rewriter, context);
      if (const auto* value = std::get_if<Value>(&match)) rewriter.replace(node, *value);
      if (const auto* values = std::get_if<std::vector<Value>>(&match))
        rewriter.replace(node, *values);
      if (const auto* decline = std::get_if<Decline>(&match))
        rewriter.decline(node, decline->reason);
    });
  };
  return {
      .name = std::move(name), .summary = std::move(summary), .run = run, .ops = {std::move(op)}};
}

}  // namespace headrace
