#pragma once

#include <headrace/pass.h>

#include "passes/support/stage_function.h"

namespace headrace {

/// Copies a function of `owner` into `rest`, but for the nodes that depend only on what `rest` has
/// captured: those go into the owner's graph, and are captured in turn. A node moves only if it
/// cannot fail there, since the function may never be called.
class Hoister {
 public:
  Hoister(Rewriter& rewriter, const PassContext& context, const Node& owner, StageFunction& rest)
      : rewriter_(rewriter), context_(context), owner_(owner), rest_(rest) {}

  /// As `StageFunction::call`.
  Values call(const FunctionRef& function, const Values& arguments);
  bool has_hoisted() const { return has_hoisted_; }

 private:
  std::optional<Values> hoist(const Node& node, const Values& inputs);
  Values outside(const Node& node);

  Rewriter& rewriter_;
  const PassContext& context_;
  const Node& owner_;
  StageFunction& rest_;
  bool has_hoisted_ = false;
};

/// Gives a While's functions its constant invariants, and hoists from its body.
void hoist_from_loop(Rewriter& rewriter, const PassContext& context, const Node& loop);

}  // namespace headrace
