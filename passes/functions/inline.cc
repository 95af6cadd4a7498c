#include <headrace/inlining.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

void inline_every_call(Rewriter& rewriter, const PassContext& context) {
  inline_calls(
      rewriter, [](const Node& /*call*/) { return true; },
      context.option<std::int64_t>("max_nodes"));
}

}  // namespace

Pass inline_pass() {
  Pass pass{
      "inline",
      "Puts a function's body in the place of a call, keeping its effects and errors in order.",
      inline_every_call,
      {{"max_nodes", kMostInlinedNodes}}};
  pass.growth = Growth::kCopiesFunctions;
  return pass;
}

}  // namespace headrace
