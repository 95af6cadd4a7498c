#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <headrace/graph.h>

namespace headrace {

/// Unchecked edits, for the Rewriter and the Session. Passes never see this class.
class GraphEditor {
 public:
  explicit GraphEditor(Graph& graph) : impl_(*graph.impl_) {}

  /// For the rest of this folder, which cannot be friends of a public class.
  static const Graph::Impl& inside(const Graph& graph) { return *graph.impl_; }

  void reserve(std::size_t node_count);
  /// Adds a node as it is, without inferring its types again. Its inputs must be nodes of this
  /// graph, in whose place it would infer the same, and its name must be free.
  const Node& add_as_is(Node node, std::span<const Node* const> control_inputs);
  /// Counts a function that a rewrite of this graph has added.
  void charge_for(const Function& function);

  /// Throws unless `node` is a live node of this graph.
  void check_owns(const Node& node) const;

  /// Points the uses of `node` at `values`, one per output, in one scan of its edges. Control uses
  /// move to `stand_ins`, and every moved consumer also waits for `waits`. Consumers whose id is
  /// `first_spared_id` or more are left alone.
  void redirect_uses(const Node& node, std::span<const Value> values,
                     std::span<const Node* const> stand_ins, std::span<const Node* const> waits,
                     int first_spared_id);
  /// Each value must have the dtype of the input that it replaces.
  void set_inputs(const Node& node, std::span<const Value> values);
  void add_control_input(const Node& node, const Node& control);
  /// The node must have no uses.
  void erase(const Node& node);
  /// Throws if the name is taken.
  void rename(const Node& node, std::string name);
  std::vector<std::string>& origins(const Node& node);
  /// Sets an attribute that the node's types do not depend on, and that names no function.
  void annotate(const Node& node, std::string name, Attr value);

  /// Whether the node is stateful or depends on a node that is.
  bool follows_effect(const Node& node) const;
  /// Counts a control input once for each of its edges.
  int control_count(const Node& node) const;
  /// Infers the node's shapes again if an input has changed, and marks its consumers if they did.
  void refresh(const Node& node);
  void refresh_all();

 private:
  Graph::Impl& impl_;
};

}  // namespace headrace
