#include "passes/support/hoister.h"

#include <algorithm>

#include "core/fail.h"

namespace headrace {

Values Hoister::call(const FunctionRef& function, const Values& arguments) {
  const Graph& body = rewriter_.module().function(function.name).body;
  return rest_.call(function, arguments, [&](const Node& node, const Values& inputs) {
    return body.control_inputs(node).empty() ? hoist(node, inputs) : std::nullopt;
  });
}

std::optional<Values> Hoister::hoist(const Node& node, const Values& inputs) {
  const auto is_captured = [&](const Value& input) { return rest_.outer_of(input).has_value(); };
  const auto is_invariant = [&](const Value& in) { return in.constant() || is_captured(in); };
  const auto holds_object = [](const Type& type) { return is_handle(type.dtype); };
  if (node.has(kStateful) || node.has(kForwardsInput) || node.outputs.empty() ||
      std::ranges::any_of(node.outputs, holds_object) ||
      std::ranges::none_of(inputs, is_captured) || !std::ranges::all_of(inputs, is_invariant)) {
    return std::nullopt;
  }
  NodeSpec spec{node.op, {}, node.attrs, node.name};
  for (const Value& input : inputs) {
    spec.inputs.push_back(input.constant() ? rewriter_.constant(*input.constant())
                                           : rest_.outer_of(input).value());
  }
  Values outputs;
  if (!succeeds([&] { outputs = outside(rewriter_.add(std::move(spec))); })) {
    rewriter_.decline(owner_, fmt::format("{} is invariant, but may fail", node.describe()));
    return std::nullopt;
  }
  has_hoisted_ = true;
  for (Value& output : outputs) output = rest_.capture(output);
  return outputs;
}

/// Throws unless the node is sure to succeed: by its types, or because it just did.
Values Hoister::outside(const Node& node) {
  constexpr std::int64_t kMostTriedElements = 1 << 22;
  const auto is_modest = [](const Type& type) {
    return type.shape.is_fully_known() && type.shape.num_elements() <= kMostTriedElements;
  };
  if (!std::ranges::all_of(node.inputs, &Value::constant) ||
      !std::ranges::all_of(node.outputs, is_modest)) {
    if (node.may_fail()) reject("it may fail");
    return outputs_of(node);
  }
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value& input : node.inputs) inputs.push_back(*input.constant());
  Values constants;
  for (const Tensor& result : context_.evaluate(node, inputs))
    constants.push_back(rewriter_.constant(result));
  return constants;
}

}  // namespace headrace
