#include "passes/support/stage_function.h"

#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/effects.h>
#include <headrace/matching.h>

#include "core/fail.h"
#include "graph/hints.h"

namespace headrace {

Values outputs_of(const Node& node) {
  Values values;
  values.reserve(node.outputs.size());
  for (int port = 0; port < std::ssize(node.outputs); ++port) values.push_back({&node, port});
  return values;
}

Value StageFunction::argument(const Type& type) {
  const Attrs attrs = {{"T", type.dtype}, {"index", argument_count_++}, {"shape", type.shape}};
  return add({"_Arg", {}, attrs, "arg"}).output();
}

Values StageFunction::element_of(const StageCall& stage) {
  const auto parameters = module_.function(stage.function.name).body.arguments();
  Values element;
  for (std::size_t i = 0; i + stage.captures.size() < parameters.size(); ++i)
    element.push_back(argument(parameters[i]->outputs[0]));
  return element;
}

std::optional<Value> StageFunction::outer_of(const Value& argument) const {
  const auto found = outer_by_argument_.find(argument.node);
  return found == outer_by_argument_.end() ? std::nullopt : std::optional(found->second);
}

Value StageFunction::capture(const Value& outer) {
  Value& inner = argument_by_outer_[{outer.node, outer.port}];
  if (inner.node) return inner;
  inner = argument(outer.type());
  captures_.push_back(outer);
  outer_by_argument_.emplace(inner.node, outer);
  return inner;
}

const Node& StageFunction::add(NodeSpec spec) {
  drop_hints(spec.attrs);
  if (!spec.name.empty()) spec.name = function_.body.unique_name(spec.name);
  return function_.body.add(std::move(spec));
}

Values StageFunction::with_types(Values values, std::span<const Type> types) {
  if (!std::ranges::equal(values, types, {}, &Value::dtype, &Type::dtype))
    reject("a function is given, or returns, other dtypes than are declared");
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Shape& known = values[i].shape();
    if (known.merged_with(types[i].shape) != known)
      values[i] = add({"EnsureShape", {values[i]}, {{"shape", types[i].shape}}}).output();
  }
  return values;
}

Value StageFunction::all_of(const Values& verdicts) {
  if (verdicts.empty() || verdicts[0].dtype() != DType::kBool)
    reject("a predicate must return a bool");
  Value all = verdicts[0];
  for (const Value& next : std::span(verdicts).subspan(1))
    all = add({"LogicalAnd", {all, next}}).output();
  return all;
}

Values StageFunction::call(const FunctionRef& function, const Values& arguments,
                           const Expander& expand) {
  const Graph& source = module_.function(function.name).body;
  const std::vector<const Node*> parameters = source.arguments();
  std::vector<Type> formals;
  formals.reserve(parameters.size());
  for (const Node* parameter : parameters) formals.push_back(parameter->outputs[0]);
  const Values actuals = with_types(arguments, formals);

  std::vector<Values> values(source.id_limit());
  std::vector<const Node*> copies(source.id_limit());
  for (std::size_t i = 0; i < parameters.size(); ++i) values[parameters[i]->id] = {actuals[i]};
  const auto copy_of = [&](const Value& value) { return values[value.node->id][value.port]; };
  const std::vector<bool> needed = needed_nodes(source);
  for (const Node* node : source.nodes()) {
    if (!needed[node->id] || node->op == "_Arg" || (node->has(kBoundary) && node->outputs.empty()))
      continue;
    if (node->has(kUnknownOp)) reject("it needs {}, which is not supported", node->describe());
    NodeSpec spec{node->op, node->inputs, node->attrs, node->name, {}, node->device, node->origins};
    std::ranges::transform(node->inputs, spec.inputs.begin(), copy_of);
    if (auto expanded = expand ? expand(*node, spec.inputs) : std::nullopt) {
      values[node->id] = *std::move(expanded);
      continue;
    }
    for (const Node* control : source.control_inputs(*node)) {
      if (copies[control->id]) spec.control_inputs.push_back(copies[control->id]);
    }
    copies[node->id] = &add(std::move(spec));
    values[node->id] = outputs_of(*copies[node->id]);
  }
  Values results;
  for (const Node* result : source.results()) results.push_back(copy_of(result->inputs[0]));
  return results;
}

Values StageFunction::call(const StageCall& stage, Values element) {
  for (const Value& outer : stage.captures) element.push_back(capture(outer));
  return call(stage.function, element);
}

Function StageFunction::finish(const Values& results) && {
  for (std::size_t i = 0; i < results.size(); ++i)
    add({"_Retval", {results[i]}, {{"index", i}}, "result"});
  const std::vector<bool> needed = needed_nodes(body());
  std::vector<const Node*> loose = body().nodes();
  std::erase_if(loose, [&](const Node* node) { return needed[node->id] || !node->may_fail(); });
  if (!loose.empty()) add({"_Target", {}, {}, "checks", loose});
  return std::move(function_);
}

StageCall StageFunction::finish(Rewriter& rewriter, std::string_view name,
                                const Values& results) && {
  Values captures = captures_;
  return {rewriter.add_function(name, std::move(*this).finish(results)), std::move(captures)};
}

NodeSpec on_input(const Node& stage, Value input) {
  NodeSpec spec{stage.op, stage.inputs, stage.attrs};
  spec.inputs[0] = input;
  spec.attrs.erase("output_types");
  spec.attrs.erase("output_shapes");
  if (const auto types = element_types(*input.node)) spec.attrs.merge(declaring(*types));
  return spec;
}

const Node* sole_input_stage(Rewriter& rewriter, const Node& stage) {
  const Node* input = stage.inputs[0].node;
  if (rewriter.graph().use_count(*input) == 1) return input;
  rewriter.decline(stage, "its input has other consumers");
  return nullptr;
}

bool may_drop_threads(const Node& stage) {
  if (!is_parallel_map(stage)) return true;
  const Value& given = stage.inputs.back();
  const double calls = given.shape().is_scalar() ? uniform_value(given).value_or(0) : 0;
  return calls > 0 || calls == -1;
}

bool is_pure_or_decline(Rewriter& rewriter, const Node& stage, const FunctionRef& function) {
  const Node* effect = first_effect(function, rewriter.module());
  if (effect) {
    rewriter.decline(stage, fmt::format("function '{}' is stateful, through {}", function.name,
                                        effect->describe()));
  }
  return !effect;
}

}  // namespace headrace
