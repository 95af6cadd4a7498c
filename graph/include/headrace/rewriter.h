#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <headrace/graph.h>

namespace headrace {

namespace detail {

/// A change that is about to be made.
struct Rewrite {
  const Node& node;
  std::span<const Node* const> replacement = {};  // empty where a dead node is erased
  std::span<const Node* const> added = {};
  std::span<const Node* const> others = {};  // that are replaced along with `node`
  std::string_view rule = {};
};

/// Told of each rewrite and of each reason why a node was left alone.
struct RewriteObserver {
  std::function<bool(const Node&)> allows;  // if set, may veto the rewrite of a node
  std::function<void(const Node&, std::string_view reason)> declined;
  std::function<void(const Rewrite&)> rewritten;
};

}  // namespace detail

/// The only way in which a pass edits a graph. A rewrite is any number of `add` calls and then one
/// `replace`. The Rewriter checks types, keeps feeds, fetches and the order of effects, and counts.
class Rewriter {
 public:
  /// `graph` is the module's main graph or the body of one of its functions.
  Rewriter(Module& module, Graph& graph, detail::RewriteObserver observer = {});

  const Module& module() const { return module_; }
  const Graph& graph() const { return graph_; }

  /// Calls `visit` on each node, producers first, with its shapes up to date. Nodes that are
  /// erased meanwhile are skipped, and so are new ones. An error gets the node as its context.
  void for_each_node(const std::function<void(const Node&)>& visit);

  const Node& add(NodeSpec spec);
  /// Adds a node and returns its first output. Attributes such as `T` are inferred.
  Value add(std::string op, std::vector<Value> inputs, Attrs attrs = {});
  Value constant(const Tensor& value);
  FunctionRef add_function(std::string_view name, Function function);

  /// Gives each use of `node` the value for its port, and erases `node` and whatever only it used.
  /// The replacement waits for all that those waited for. Nodes added in this rewrite may use
  /// `node`, which then stays. Returns false, with nothing changed, if the rewrite is vetoed.
  ///
  /// Throws if a type differs, if `node` is an input or output of the graph, or if it is stateful
  /// and nothing stateful was added to take its place.
  bool replace(const Node& node, std::span<const Value> values);
  bool replace(const Node& node, Value value) { return replace(node, std::span(&value, 1)); }
  /// The same, by a node with the same outputs, or none.
  bool replace(const Node& node, const Node& replacement);

  /// Replaces several values of pure nodes as one rewrite, which `rule` names for `--explain`. No
  /// new value may depend on an old one. Throws if another output of those nodes is used.
  bool replace_each(std::span<const Value> old_values, std::span<const Value> new_values,
                    std::string_view rule = {});

  /// Puts one new node in the place of several pure ones, which are given producers first. Its
  /// output i takes over the other uses of `values[i]`, and it waits for all that they waited for.
  /// Throws if any other value of theirs is used elsewhere.
  bool replace_all(std::span<const Node* const> nodes, std::span<const Value> values,
                   const Node& replacement);

  /// Erases a node that has no uses, no effect and is no input of the graph; otherwise returns
  /// false.
  bool erase_if_dead(const Node& node);
  /// Erases the functions that the main graph cannot reach. Does nothing inside a function.
  void erase_unused_functions();

  /// Whether `replace` would be allowed to touch this node.
  bool may_rewrite(const Node& node) const;
  /// Records why a node that nearly matched was left alone.
  void decline(const Node& node, std::string_view reason) const;
  /// Whether anyone reads those reasons, for a pass to which finding them is work.
  bool is_explaining() const { return bool{observer_.declined}; }

  /// Drops what was added for a rewrite that was not made, and brings all shapes up to date.
  void finish();
  int rewrite_count() const { return rewrite_count_; }

 private:
  bool substitute(const Node& node, std::span<const Value> values,
                  std::vector<const Node*> stand_ins);
  void redirect(const Node& node, std::span<const Value> values,
                const std::vector<const Node*>& stand_ins);
  bool is_wrapped(const Node& node) const;
  void drop_unused_additions();
  void drop_all_additions();

  Module& module_;
  Graph& graph_;
  detail::RewriteObserver observer_;
  std::vector<const Node*> added_;      // since the last rewrite
  std::vector<const Node*> held_back_;  // for rewrites that were vetoed
  int rewrite_count_ = 0;
};

}  // namespace headrace
