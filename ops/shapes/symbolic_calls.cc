#include <algorithm>

#include <headrace/analysis.h>

#include "ops/shapes/symbolic_steps.h"

// Open sizes on their way through calls, branches and loops.
namespace headrace {
namespace {

using AxisSizes = std::vector<std::optional<SymbolicSize>>;

/// Forgets each size that `others` does not have too. Returns whether there was none.
bool keep_common_sizes(std::vector<AxisSizes>& sizes, const std::vector<AxisSizes>& others) {
  if (sizes.size() != others.size()) reject("a function has the wrong number of results");
  bool are_all_kept = true;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    for (std::size_t axis = 0; axis < sizes[i].size(); ++axis) {
      std::optional<SymbolicSize>& size = sizes[i][axis];
      if (!size || (others[i].size() == sizes[i].size() && others[i][axis] == size)) continue;
      size.reset();
      are_all_kept = false;
    }
  }
  return are_all_kept;
}

void fill_open_sizes(SymbolicShape& shape, const AxisSizes& known) {
  for (std::size_t axis = 0; shape.size() == known.size() && axis < shape.size(); ++axis) {
    if (!shape[axis].is_number() && known[axis]) shape[axis] = *known[axis];
  }
}

bool hands_on(Value result, const Node* parameter) {
  while (result.node->has(kForwardsInput)) result = result.node->inputs[result.port];
  return result.node == parameter;
}

}  // namespace

void SymbolicShapes::follow_functions(const Node& caller) {
  const CallKind kind = call_kind(caller);
  const auto arguments = std::span(caller.inputs).subspan(kind == CallKind::kConditional ? 1 : 0);
  Sizes given;
  for (const Value& argument : arguments) {
    AxisSizes& sizes = given.emplace_back();
    if (argument.type().is_ref) continue;
    const SymbolicShape& shape = shape_of(argument);
    sizes.assign(shape.begin(), shape.end());
  }
  std::optional<Sizes> results;
  if (kind == CallKind::kLoop) {
    const Graph& body = module_->function(caller.attr<FunctionRef>("body").name).body;
    results = loop_sizes(body, arguments, given);
  } else {
    for (const std::string& name : called_functions(caller)) {
      const Sizes sizes = result_sizes(module_->function(name).body, arguments, given, false);
      if (!results) results = sizes;
      keep_common_sizes(*results, sizes);
    }
  }
  if (!results || results->size() != caller.outputs.size()) return;
  for (int port = 0; port < std::ssize(caller.outputs); ++port) {
    SymbolicShape shape = own_shape({&caller, port});
    fill_open_sizes(shape, (*results)[port]);
    shapes_.try_emplace({caller.id, port}, std::move(shape));
  }
}

/// By induction: the sizes that the body keeps, if it is given all those, hold in every iteration.
SymbolicShapes::Sizes SymbolicShapes::loop_sizes(const Graph& body, std::span<const Value> inputs,
                                                 Sizes given) {
  constexpr int kMostRounds = 4;
  for (int round = 0; round < kMostRounds; ++round) {
    if (keep_common_sizes(given, result_sizes(body, inputs, given, true))) return given;
  }
  return Sizes(given.size());
}

SymbolicShapes::Sizes SymbolicShapes::result_sizes(const Graph& body,
                                                   std::span<const Value> arguments,
                                                   const Sizes& given, bool is_loop) {
  constexpr std::int64_t kSweepsOfEachBody = 16;
  if (!call_budget_) call_budget_ = std::make_shared<CallBudget>();
  if (call_budget_->bodies.insert(&body).second)
    call_budget_->steps += kSweepsOfEachBody * body.size();
  if (call_budget_->steps < body.size()) reject("its functions have been followed too often");
  call_budget_->steps -= body.size();

  const std::vector<const Node*> parameters = body.arguments();
  const std::vector<const Node*> results = body.results();
  if (parameters.size() != arguments.size() || (is_loop && results.size() != arguments.size()))
    reject("a function does not fit its arguments");
  SymbolicShapes inner(*module_);
  inner.depth_ = depth_;
  inner.call_depth_ = call_depth_ + 1;
  inner.call_budget_ = call_budget_;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Value parameter = parameters[i]->output();
    const Key key(parameter.node->id, 0);
    fill_open_sizes(inner.shapes_[key] = inner.own_shape(parameter), given[i]);
    if (is_loop && !hands_on(results[i]->inputs[0], parameters[i])) continue;
    const std::optional<IndexValues>& values = values_of(arguments[i]);
    if (values && parameter.type() == arguments[i].type())
      inner.values_[key] = {values->entries, {}, false};
  }

  const auto is_outer = [&](const OpenSize& symbol) { return symbol.call_depth <= call_depth_; };
  Sizes sizes;
  for (const Node* result : results) {
    AxisSizes& axes = sizes.emplace_back();
    if (result->inputs[0].type().is_ref) continue;
    for (const SymbolicSize& size : inner.shape_of(result->inputs[0]))
      axes.push_back(std::ranges::all_of(size.symbols, is_outer) ? std::optional(size)
                                                                 : std::nullopt);
  }
  return sizes;
}

}  // namespace headrace
