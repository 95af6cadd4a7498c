#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include <headrace/analysis.h>
#include <headrace/matching.h>
#include <headrace/symbolic_shapes.h>

// The `simplify` pass: its named rules, the rewrites that take more than a rule can say, and what
// they know of the graph.
namespace headrace {

/// A node's facts are worked out once, when first asked for, from those of its producers. So the
/// pass stays linear.
class Simplifier {
 public:
  Simplifier(Rewriter& rewriter, const PassContext& context)
      : rewriter(rewriter),
        symbolic(rewriter.module()),
        has_measures(may_have_op(rewriter.graph(), {"Shape"})),
        context_(context) {}

  /// Whether neither the node nor anything before it can fail or has an effect.
  bool is_droppable(const Node& node) { return facts_of(node).is_droppable; }
  /// Whether the node itself has a kernel and is sure to succeed.
  bool cannot_fail(const Node& node) { return !node.may_fail() && has_kernel(node); }
  /// False for an elementwise op on a dtype that it lacks, which is an error to keep.
  bool has_kernel(const Node& node);
  /// The earliest value that is sure to have this one's shape, with nothing between that can fail.
  Value shape_source(const Value& value);

  Rewriter& rewriter;
  SymbolicShapes symbolic;
  const bool has_measures;

 private:
  struct Facts {
    bool is_droppable = false;
    Value shape_source = {};  // empty where that is the node itself
  };
  const Facts& facts_of(const Node& node);
  Facts work_out_facts(const Node& node);
  Value inherited_shape_source(const Node& node);

  const PassContext& context_;
  std::unordered_map<const Node*, Facts> facts_;
  std::map<std::tuple<const OpDef*, DType, DType>, bool> kernels_;
};

std::shared_ptr<const RuleSet> simplify_rules();

Match simplify_casts(const Node& node, Simplifier& simplifier);
Match simplify_layout(const Node& node, Simplifier& simplifier);
Match simplify_select(const Node& node, Simplifier& simplifier);
Match simplify_shapes(const Node& node, Simplifier& simplifier);
Match simplify_tokens(const Node& node, Simplifier& simplifier);

/// For a Reshape of a Reshape that is sure to succeed only because of how its sizes are computed.
Match skip_computed_reshape(const Node& node, Simplifier& simplifier);

}  // namespace headrace
