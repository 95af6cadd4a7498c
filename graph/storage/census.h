#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include <headrace/analysis.h>
#include <headrace/graph.h>

namespace headrace {

/// What a graph holds. The graph keeps this up to date, so that a pass or a check can tell without
/// a sweep that it has nothing to do.
class Census {
 public:
  static const Census& of(const Graph& graph);

  /// Whether `accepts` holds for the definition of some node.
  template <class Accepts>
  bool has_op_that(const Accepts& accepts) const {
    return std::ranges::any_of(ops_,
                               [&](const auto& op) { return op.count > 0 && accepts(*op.def); });
  }
  bool has_trait(Trait trait) const;
  /// False only if no node has one of these ops. An unknown op may be any.
  bool may_have(std::initializer_list<std::string_view> ops) const;

  /// In the order of their ids: the nodes that are stateful, unbounded, or on the boundary.
  std::vector<const Node*> anchors() const { return live(anchors_); }
  /// Likewise those whose attributes name a function, and unknown ops, which may be functions.
  std::vector<const Node*> callers() const { return live(callers_); }
  bool has_callers() const { return !std::ranges::all_of(callers_, &Node::is_erased); }

  /// How far the outputs outnumber what the nodes and edges account for. A few bytes of a file can
  /// ask for thousands of outputs, and each takes memory.
  std::int64_t spare_outputs() const { return spare_outputs_; }
  /// Roughly, the memory that has gone into the graph's nodes, erased ones included, and into the
  /// functions that its rewrites have added. Tensors are shared, so they do not count.
  std::int64_t bytes_spent() const { return bytes_spent_; }
  /// The size of the constants that it holds now.
  std::int64_t constant_bytes() const { return constant_bytes_; }

  void add(const Node& node, std::size_t control_count);
  void remove(const Node& node);
  void add_outputs(std::int64_t count);
  void add_function(const Census& body) { bytes_spent_ += body.bytes_spent_; }

 private:
  struct OpCount {
    const OpDef* def;
    int count;
  };
  static std::vector<const Node*> live(std::vector<const Node*> nodes);
  int& count_of(const OpDef* def);

  std::vector<OpCount> ops_;
  std::vector<const Node*> anchors_;
  std::vector<const Node*> callers_;
  std::int64_t spare_outputs_ = 0;
  std::int64_t bytes_spent_ = 0;
  std::int64_t constant_bytes_ = 0;
};

/// Throws if this is more than a graph may have.
void check_spare_outputs(std::int64_t count);

}  // namespace headrace
