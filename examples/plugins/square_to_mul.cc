// A pass in C++: Square(x) becomes Mul(x, x).
#include <headrace/plugin.h>

using namespace headrace;

namespace {

Match square_to_mul(const Node& node, Rewriter& rewriter, const PassContext& /*context*/) {
  const Value x = node.inputs[0];
  if (x.constant()) return Decline{"constant_folding will do better"};
  return rewriter.add("Mul", {x, x});
}

}  // namespace

HEADRACE_PLUGIN(registries) {
  registries.passes.add(pattern_pass("square_to_mul", "Square", square_to_mul));
}
