#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include <headrace/graph.h>

namespace headrace {

/// A size that only a run will tell: one axis of one value.
struct OpenSize {
  int node_id;
  int port;
  int axis;
  int call_depth = 0;  // of the node's graph; always 0 in an answer
  auto operator<=>(const OpenSize& other) const = default;
};

/// A number times any open sizes. Two that are equal are so in every run; two that differ may
/// still be.
struct SymbolicSize {
  std::int64_t factor = 1;             // positive where there are symbols
  std::vector<OpenSize> symbols = {};  // sorted

  bool is_number() const { return symbols.empty(); }
  /// Nothing on an overflow, or for a negative multiple of an open size.
  std::optional<SymbolicSize> times(const SymbolicSize& other) const;
  bool operator==(const SymbolicSize& other) const = default;
};

using SymbolicShape = std::vector<SymbolicSize>;

std::optional<SymbolicSize> product_of(const SymbolicShape& sizes);

/// What is known of an int32 or int64 scalar or short vector, such as a Reshape's second input.
struct IndexValues {
  std::vector<std::optional<SymbolicSize>> entries;
  /// The Shape nodes that it comes from.
  std::vector<const Node*> measures = {};
  /// Whether it comes from nothing but those and constants, by nodes that cannot fail.
  bool is_closed = true;
};

/// Follows open sizes through the ops of one graph, as they are asked for. Each value is worked out
/// once, so any number of questions take linear time. An answer holds in each run that gets as far
/// as computing the value.
class SymbolicShapes {
 public:
  /// Past `most_steps` values, or a great depth, sizes get symbols of their own.
  explicit SymbolicShapes(std::int64_t most_steps = INT64_MAX) : steps_left_(most_steps) {}
  /// Also follows sizes through the module's calls, branches and loops.
  explicit SymbolicShapes(const Module& module) : module_(&module), steps_left_(INT64_MAX) {}

  /// Empty where the rank is unknown.
  const SymbolicShape& shape_of(const Value& value);
  /// Nothing for another kind of tensor, or one of unknown length.
  const std::optional<IndexValues>& values_of(const Value& value);

  /// Whether a Shape node can fail, by a dimension that its dtype cannot hold.
  bool may_overflow(const Node& measure);

  /// The result of reshaping `input` to `requested`, with its -1 worked out where that can be.
  std::vector<std::optional<SymbolicSize>> reshaped(const Value& input,
                                                    const IndexValues& requested);

 private:
  using Key = std::pair<int, int>;
  template <class Work>
  void step(const Work& work);
  SymbolicShape own_shape(const Value& value) const;
  void follow_functions(const Node& caller);
  using Sizes = std::vector<std::vector<std::optional<SymbolicSize>>>;  // by value and axis
  Sizes result_sizes(const Graph& body, std::span<const Value> arguments, const Sizes& given,
                     bool is_loop);
  Sizes loop_sizes(const Graph& body, std::span<const Value> inputs, Sizes given);
  std::optional<SymbolicSize> follow_axis(const Value& value, int axis);
  std::optional<SymbolicSize> broadcast_axis(const Node& node, int from_back);
  std::optional<SymbolicSize> product_axis(const Node& node, int axis);
  std::optional<IndexValues> follow_values(const Value& value);
  std::optional<IndexValues> joined(const Node& node, std::size_t count);
  std::optional<IndexValues> picked(const Value& value);
  std::optional<IndexValues> selected(const Node& node);
  std::optional<IndexValues> spread(const Node& node);
  std::optional<IndexValues> calculated(const Node& node);
  bool fits(const SymbolicSize& size, DType dtype, const std::vector<const Node*>& measures);
  bool needs_too_much(const SymbolicSize& size, double least, const Value& tensor);

  std::map<Key, SymbolicShape> shapes_;
  std::map<Key, std::optional<IndexValues>> values_;
  const Module* module_ = nullptr;
  std::int64_t steps_left_;
  int depth_ = 0;
  int call_depth_ = 0;
  /// A function is followed anew for each call, so all calls share a budget. It grows with each
  /// function that they meet.
  struct CallBudget {
    std::int64_t steps = 0;
    std::set<const Graph*> bodies;
  };
  std::shared_ptr<CallBudget> call_budget_;
};

}  // namespace headrace
