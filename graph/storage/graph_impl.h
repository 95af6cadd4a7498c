#pragma once

#include <mutex>

#include <headrace/graph.h>
#include <headrace/id_table.h>

#include "graph/storage/census.h"
#include "graph/storage/topology.h"

namespace headrace {

/// What sweeps ask of a node. It is kept apart and small, so that they need not load the node.
struct NodeState {
  int use_count = 0;
  int control_count = 0;        // edges, of which several may come from one node
  bool follows_effect = false;  // stateful, or downstream of a stateful node
  bool is_stale = false;        // an input changed, so more may now be known of the outputs
  bool is_erased = false;
};

struct Graph::Impl {
  explicit Impl(const OpRegistry& registry) : ops(&registry) {}

  void reserve(std::size_t node_count);
  /// Links a node whose types are known and whose name is free. `node.id` is set here.
  const Node& insert(Node&& node, std::span<const Node* const> control_inputs);
  /// Adds an edge to a node that was inserted earlier.
  void link(const Node& from, const Node& to, int port, int input);
  void unlink(Topology::edge_descriptor edge);
  void erase(const Node& node);
  void rename(const Node& node, std::string name);

  /// Throws unless `node` is a live node of this graph.
  void check_owns(const Node* node) const;
  void check_name_is_free(std::string_view name) const;
  const Node* find(std::string_view name) const;
  /// The ids of the live nodes, as `Graph::nodes` has them. Valid until the next edit.
  const std::vector<int>& order() const;

  const OpRegistry* ops;
  Topology topology;
  std::vector<Node*> nodes;       // by id
  std::vector<NodeState> states;  // likewise
  IdTable by_name;                // live nodes only
  Census census;
  int last_name_suffix = 0;
  /// Whether an edit may have left an input erased or of the wrong type. Most cannot.
  bool has_doubtful_edges = false;

 private:
  void add_edge_between(const Node& from, const Node& to, int port, int input);

  std::vector<std::vector<Node>> blocks_;  // none grows past its capacity, so nodes never move
  bool has_backward_edge_ = false;         // from a higher id to a lower
  mutable std::mutex order_mutex_;         // readers may race to bring the order up to date
  mutable std::vector<int> order_;
  mutable bool is_order_stale_ = false;
};

}  // namespace headrace
