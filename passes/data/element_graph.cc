#include "passes/data/element_graph.h"

#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/effects.h>
#include <headrace/matching.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

class Flattener {
 public:
  Flattener(const Module& module, int depth) : function(module), module_(module), depth_(depth) {}

  Values call(const FunctionRef& callee, const Values& arguments) {
    ++depth_;
    Values results = function.call(callee, arguments, [&](const Node& node, const Values& inputs) {
      return expand(node, inputs);
    });
    --depth_;
    return results;
  }

  StageFunction function;

 private:
  std::optional<Values> expand(const Node& node, const Values& inputs) {
    constexpr int kMostDepth = 8;  // each level tries its branches once more
    constexpr int kMostNodes = 10'000;
    if (!only_calls(node) || depth_ > kMostDepth || function.body().size() > kMostNodes)
      return std::nullopt;
    if (is_call(node)) return as_outputs(node, call(node.attr<FunctionRef>("f"), inputs));
    if (!node.attrs.contains("then_branch") || inputs[0].type() != Type{DType::kBool, Shape()})
      return std::nullopt;
    Flattener trial(module_, depth_);
    Values copies;
    for (const Value& input : inputs) {
      copies.push_back(input.constant() ? trial.function.constant(*input.constant())
                                        : trial.function.argument(input.type()));
    }
    if (!succeeds([&] { trial.select(node, copies); }) || !trial.has_fixed_shapes())
      return std::nullopt;
    return select(node, inputs);
  }

  Values select(const Node& node, const Values& inputs) {
    const Values arguments(inputs.begin() + 1, inputs.end());
    Values results = as_outputs(node, call(node.attr<FunctionRef>("then_branch"), arguments));
    const Values others = as_outputs(node, call(node.attr<FunctionRef>("else_branch"), arguments));
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].type() != others[i].type()) refuse("its branches differ in shape");
      results[i] = function.add({"SelectV2", {inputs[0], results[i], others[i]}}).output();
    }
    return results;
  }

  Values as_outputs(const Node& node, Values results) {
    return function.with_types(std::move(results), node.outputs);
  }

  /// Otherwise a branch that is not taken could ask for any amount of memory.
  bool has_fixed_shapes() const {
    return std::ranges::all_of(function.body().nodes(), [](const Node* node) {
      return std::ranges::all_of(node->outputs, &Shape::is_fully_known, &Type::shape);
    });
  }

  const Module& module_;
  int depth_;
};

}  // namespace

Function element_graph(const Module& module, const PassContext& context, const StageCall& call,
                       std::span<const Type> element, std::span<const Type> results,
                       bool is_predicate) {
  constexpr std::int64_t kMostCopiedElements = 64;  // enough for axes, shapes and divisors
  Flattener flattener(module, 0);
  StageFunction& function = flattener.function;
  Values arguments;
  for (const Type& type : element) arguments.push_back(function.argument(type));
  for (const Value& capture : call.captures) {
    const Value argument = function.argument(capture.type());
    const Tensor* constant = capture.constant();
    const bool is_copied = constant && constant->size() <= kMostCopiedElements;
    arguments.push_back(is_copied ? function.constant(*constant) : argument);
  }
  Values computed = flattener.call(call.function, arguments);
  if (is_predicate) computed = {function.all_of(computed)};
  computed = function.with_types(computed, results);
  Function flat = std::move(function).finish(computed);

  Module unused(module.graph.ops());
  Rewriter rewriter(unused, flat.body);
  const Pass folding = constant_folding_pass();
  // No pipeline bounds this folding, so its results must be small.
  const Attrs options = {{"max_bytes", 16 << 10}};
  folding.run(rewriter, {options, context.evaluate});
  rewriter.finish();
  return flat;
}

}  // namespace headrace
