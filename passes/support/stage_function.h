#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include <headrace/rewriter.h>
#include <headrace/stages.h>

namespace headrace {

using Values = std::vector<Value>;

Values outputs_of(const Node& node);

/// A function for a dataset's stage, a loop or a branch, put together from other functions and from
/// new nodes.
class StageFunction {
 public:
  /// May compute a node's outputs from its copied inputs in some other way.
  using Expander = std::function<std::optional<Values>(const Node&, const Values& inputs)>;

  explicit StageFunction(const Module& module)
      : module_(module), function_{Graph(module.graph.ops())} {}

  const Graph& body() const { return function_.body; }

  Value argument(const Type& type);
  /// Arguments for the element of a stage, as its function declares them.
  Values element_of(const StageCall& stage);
  /// An argument for a value of the stage's graph, which the stage then passes.
  Value capture(const Value& outer);
  const Values& captures() const { return captures_; }
  /// The inverse of `capture`.
  std::optional<Value> outer_of(const Value& argument) const;

  const Node& add(NodeSpec spec);
  Value constant(const Tensor& value) { return add({"Const", {}, {{"value", value}}}).output(); }
  /// Each value, behind a check if it is not known to have its shape. Throws if it cannot.
  Values with_types(Values values, std::span<const Type> types);
  /// One bool from a predicate's results.
  Value all_of(const Values& verdicts);

  /// Copies what a function runs, and returns its results. Throws if the arguments do not fit, or
  /// if it needs an unknown op, whose outputs can be neither counted nor typed in a copy.
  Values call(const FunctionRef& function, const Values& arguments, const Expander& expand = {});
  Values call(const StageCall& stage, Values element);

  /// A node that may fail still runs, even if no result needs it.
  Function finish(const Values& results) &&;
  StageCall finish(Rewriter& rewriter, std::string_view name, const Values& results) &&;

 private:
  const Module& module_;
  Function function_;
  int argument_count_ = 0;
  Values captures_;
  std::map<std::pair<const Node*, int>, Value> argument_by_outer_;
  std::map<const Node*, Value> outer_by_argument_;
};

/// For a stage that leaves its elements as they are: the same on another input, whose types it
/// declares.
NodeSpec on_input(const Node& stage, Value input);

/// The input of a stage, if that has no other use. Otherwise says so, and returns null.
const Node* sole_input_stage(Rewriter& rewriter, const Node& stage);

/// False for a parallel map whose `num_parallel_calls` may be an error, which must stay.
bool may_drop_threads(const Node& stage);

/// If not, says which of its nodes has an effect.
bool is_pure_or_decline(Rewriter& rewriter, const Node& stage, const FunctionRef& function);

}  // namespace headrace
