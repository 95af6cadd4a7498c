#pragma once

#include <deque>
#include <unordered_map>

#include <boost/graph/adjacency_list.hpp>
#include <boost/range/iterator_range.hpp>

#include <headrace/graph.h>

namespace headrace {

struct EdgeInfo {
  int input = kControlPort;
  int port = kControlPort;
  bool is_live = true;
};

struct VertexInfo {
  int use_count = 0;
  bool follows_effect = false;  // stateful, or downstream of a stateful node
  bool is_stale = false;        // an input changed, so more may now be known of the outputs
};

/// Vertex i is node i. Boost's removals take time linear in a degree or in the whole graph, so
/// erased nodes and edges stay as tombstones until the graph is copied.
using Topology =
    boost::adjacency_list<boost::vecS, boost::vecS, boost::bidirectionalS, VertexInfo, EdgeInfo>;

struct Graph::Impl {
  explicit Impl(const OpRegistry& registry) : ops(&registry) {}

  /// Links a node whose types are known. `node.id` is set here.
  const Node& insert(Node node, std::span<const Node* const> control_inputs);
  void link(const Node& from, const Node& to, int port, int input);
  void unlink(Topology::edge_descriptor edge);
  /// Throws unless `node` is a live node of this graph.
  void check_owns(const Node* node) const;
  void check_name_is_free(std::string_view name) const;

  const OpRegistry* ops;
  Topology topology;
  std::deque<Node> nodes;
  std::unordered_map<std::string_view, const Node*> by_name;  // live nodes only
  int last_name_suffix = 0;
};

}  // namespace headrace
