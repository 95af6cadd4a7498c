#include "graph/storage/graph_impl.h"

#include <numeric>

#include <boost/graph/filtered_graph.hpp>
#include <boost/graph/reverse_graph.hpp>

#include "core/process/interruption.h"
#include "graph/dependency_order.h"

namespace headrace {
namespace {

std::size_t hash_of_name(std::string_view name) { return std::hash<std::string_view>()(name); }

struct IsLiveEdge {
  bool operator()(Topology::edge_descriptor edge) const { return (*topology)[edge].is_live; }
  const Topology* topology = nullptr;
};

}  // namespace

void Graph::Impl::reserve(std::size_t node_count) {
  constexpr std::size_t kEdgesPerNode = 2;
  topology.m_vertices.reserve(node_count);
  topology.m_edges.reserve(kEdgesPerNode * node_count);
  nodes.reserve(node_count);
  states.reserve(node_count);
  order_.reserve(node_count);
  by_name.reserve(node_count);
  if (nodes.empty()) blocks_.emplace_back().reserve(node_count);
}

const Node& Graph::Impl::insert(Node&& node, std::span<const Node* const> control_inputs) {
  Interruption::tick();
  if (blocks_.empty() || blocks_.back().size() == blocks_.back().capacity()) {
    constexpr std::size_t kLeastBlockSize = 4;
    blocks_.emplace_back().reserve(std::max(kLeastBlockSize, nodes.size() / 2));
  }
  Node& added = blocks_.back().emplace_back(std::move(node));
  added.id = static_cast<int>(add_vertex(topology));
  nodes.push_back(&added);
  states.push_back({.follows_effect = added.has(kStateful)});
  by_name.insert(hash_of_name(added.name), added.id);
  if (!is_order_stale_) order_.push_back(added.id);
  for (int i = 0; i < std::ssize(added.inputs); ++i)
    add_edge_between(*added.inputs[i].node, added, added.inputs[i].port, i);
  for (const Node* control : control_inputs)
    add_edge_between(*control, added, kControlPort, kControlPort);
  census.add(added, control_inputs.size());
  return added;
}

void Graph::Impl::add_edge_between(const Node& from, const Node& to, int port, int input) {
  add_edge(from.id, to.id, EdgeInfo{input, port}, topology);
  ++states[from.id].use_count;
  states[to.id].control_count += int{port == kControlPort};
  states[to.id].follows_effect |= states[from.id].follows_effect;
}

void Graph::Impl::link(const Node& from, const Node& to, int port, int input) {
  add_edge_between(from, to, port, input);
  has_backward_edge_ |= from.id >= to.id;
  is_order_stale_ = true;
}

void Graph::Impl::unlink(Topology::edge_descriptor edge) {
  topology[edge].is_live = false;
  --states[source(edge, topology)].use_count;
  states[target(edge, topology)].control_count -= int{topology[edge].port == kControlPort};
  is_order_stale_ = true;
}

void Graph::Impl::erase(const Node& node) {
  for (const auto edge : boost::make_iterator_range(in_edges(node.id, topology))) {
    if (topology[edge].is_live) unlink(edge);
  }
  by_name.erase(hash_of_name(node.name), node.id);
  census.remove(node);
  has_doubtful_edges |= states[node.id].use_count > 0;
  is_order_stale_ = true;
  Node& erased = *nodes[node.id];
  erased.is_erased = states[node.id].is_erased = true;
  // Folding a chain would otherwise keep every intermediate tensor alive.
  if (erased.op == "Const") erased.attrs.insert_or_assign("value", OpaqueAttr());
}

void Graph::Impl::rename(const Node& node, std::string name) {
  check_owns(&node);
  check_name_is_free(name);
  by_name.erase(hash_of_name(node.name), node.id);
  nodes[node.id]->name = std::move(name);
  by_name.insert(hash_of_name(node.name), node.id);
}

void Graph::Impl::check_owns(const Node* node) const {
  if (!node || node->id >= std::ssize(nodes) || nodes[node->id] != node) {
    reject("a node of another graph was used");
  }
  if (states[node->id].is_erased) reject("{} was used after it had been erased", node->describe());
}

void Graph::Impl::check_name_is_free(std::string_view name) const {
  if (name.empty()) reject("a node's name cannot be empty");
  if (find(name)) reject("duplicate name: another node is named '{}'", name);
}

const Node* Graph::Impl::find(std::string_view name) const {
  const int id = by_name.find(hash_of_name(name), [&](int at) { return nodes[at]->name == name; });
  return id == IdTable::kNone ? nullptr : nodes[id];
}

const std::vector<int>& Graph::Impl::order() const {
  const std::lock_guard lock(order_mutex_);
  if (!is_order_stale_) return order_;
  if (has_backward_edge_) {
    const boost::filtered_graph<Topology, IsLiveEdge> live(topology, IsLiveEdge{&topology});
    order_ = dependency_order(make_reverse_graph(live), [&](int id) { return nodes[id]->name; });
  } else {
    order_.resize(nodes.size());
    std::iota(order_.begin(), order_.end(), 0);
  }
  std::erase_if(order_, [&](int id) { return states[id].is_erased; });
  is_order_stale_ = false;
  return order_;
}

}  // namespace headrace
