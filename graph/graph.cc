#include <set>

#include <boost/graph/filtered_graph.hpp>
#include <boost/graph/reverse_graph.hpp>

#include "graph/dependency_order.h"
#include "graph/graph_impl.h"
#include "graph/infer.h"

namespace headrace {
namespace {

/// The topology with edges turned to point at producers, and only those that `keep` accepts.
template <class Keep>
class Dependencies {
 public:
  Dependencies(const Topology& topology, const Keep& keep)
      : kept_(topology, Filter{&keep}), reversed_(kept_) {}
  const auto& graph() const { return reversed_; }

 private:
  struct Filter {
    bool operator()(Topology::edge_descriptor edge) const { return (*keep)(edge); }
    const Keep* keep = nullptr;
  };
  using Kept = boost::filtered_graph<Topology, Filter>;
  Kept kept_;
  boost::reverse_graph<Kept> reversed_;
};

std::vector<const Node*> indexed_nodes(const std::deque<Node>& nodes, std::string_view op) {
  std::vector<const Node*> found;
  for (const Node& node : nodes) {
    if (!node.is_erased && node.op == op) found.push_back(&node);
  }
  std::vector<const Node*> ordered(found.size());
  for (const Node* node : found) {
    const std::int64_t index = node->attr<std::int64_t>("index");
    if (index < 0 || index >= std::ssize(ordered) || ordered[index]) {
      reject("{}: the {} nodes must have the indices 0 to {}, once each", node->describe(), op,
             ordered.size() - 1);
    }
    ordered[index] = node;
  }
  return ordered;
}

}  // namespace

void Graph::Impl::check_owns(const Node* node) const {
  if (!node || node->id >= std::ssize(nodes) || &nodes[node->id] != node) {
    reject("a node of another graph was used");
  }
  if (node->is_erased) reject("{} was used after it had been erased", node->describe());
}

void Graph::Impl::check_name_is_free(std::string_view name) const {
  if (name.empty() || parse_tensor_name(name) != TensorName{name, 0}) {
    reject("'{}' is no name for a node, which cannot be empty, begin with '^' or end in a port",
           name);
  }
  if (by_name.contains(name)) reject("duplicate name: another node is named '{}'", name);
}

void Graph::Impl::link(const Node& from, const Node& to, int port, int input) {
  add_edge(from.id, to.id, EdgeInfo{input, port}, topology);
  ++topology[from.id].use_count;
  topology[to.id].follows_effect |= topology[from.id].follows_effect;
}

void Graph::Impl::unlink(Topology::edge_descriptor edge) {
  topology[edge].is_live = false;
  --topology[source(edge, topology)].use_count;
}

const Node& Graph::Impl::insert(Node node, std::span<const Node* const> control_inputs) {
  node.id = static_cast<int>(add_vertex(VertexInfo{0, node.has(kStateful)}, topology));
  const Node& added = nodes.emplace_back(std::move(node));
  by_name.emplace(added.name, &added);
  for (int i = 0; i < std::ssize(added.inputs); ++i) {
    link(*added.inputs[i].node, added, added.inputs[i].port, i);
  }
  for (const Node* control : control_inputs) link(*control, added, kControlPort, kControlPort);
  return added;
}

Graph::Graph(const OpRegistry& ops) : impl_(std::make_unique<Impl>(ops)) {}
Graph::Graph(Graph&& other) noexcept = default;
Graph::~Graph() = default;

Graph::Graph(const Graph& other) : Graph(other.ops()) {
  std::vector<const Node*> copies(other.id_limit());
  for (const Node* node : other.nodes()) {
    Node copy = *node;
    for (Value& input : copy.inputs) input.node = copies[input.node->id];
    std::vector<const Node*> controls = other.control_inputs(*node);
    for (const Node*& control : controls) control = copies[control->id];
    copies[node->id] = &impl_->insert(std::move(copy), controls);
  }
}

Graph& Graph::operator=(Graph other) noexcept {
  impl_ = std::move(other.impl_);
  return *this;
}

const Node& Graph::add(NodeSpec spec) {
  Node node;
  node.name = spec.name.empty() ? unique_name(spec.op) : std::move(spec.name);
  node.def = &ops().find(spec.op);
  node.op = std::move(spec.op);
  node.inputs = std::move(spec.inputs);
  node.attrs = std::move(spec.attrs);
  node.device = std::move(spec.device);
  node.origins = std::move(spec.origins);
  std::vector<Type> declared;
  try {
    if (node.op.empty()) reject("it names no op");
    impl_->check_name_is_free(node.name);
    for (const Node* control : spec.control_inputs) impl_->check_owns(control);
    for (const Value& input : node.inputs) {
      impl_->check_owns(input.node);
      std::vector<Type>& outputs = impl_->nodes[input.node->id].outputs;
      if (input.node->output(input.port).port >= std::ssize(outputs)) {
        outputs.resize(input.port + 1);
      }
    }
    if (node.has(kUnknownOp)) node.outputs.resize(1);
    complete_attrs(node);
    declared = declared_inputs(node);
    check_inputs(node, declared);
    node.outputs = infer_outputs(node);
  } catch (...) {
    rethrow_in(node.describe());
  }
  // Only its consumers can tell what an unknown op produces, which matters when it is fed.
  for (std::size_t i = 0; i < declared.size(); ++i) {
    const auto [producer, port] = node.inputs[i];
    DType& dtype = impl_->nodes[producer->id].outputs[port].dtype;
    if (producer->has(kUnknownOp) && dtype == DType::kUnknown) dtype = declared[i].dtype;
  }
  return impl_->insert(std::move(node), spec.control_inputs);
}

std::vector<const Node*> Graph::nodes() const {
  const auto is_live = [&](auto edge) { return impl_->topology[edge].is_live; };
  const Dependencies dependencies(impl_->topology, is_live);
  std::vector<const Node*> ordered;
  ordered.reserve(size());
  const auto name_of = [&](int id) { return impl_->nodes[id].name; };
  for (const int id : dependency_order(dependencies.graph(), name_of)) {
    if (!impl_->nodes[id].is_erased) ordered.push_back(&impl_->nodes[id]);
  }
  return ordered;
}

std::vector<bool> Graph::reachable_from(std::span<const Node* const> roots,
                                        std::span<const Value> cuts) const {
  const Topology& topology = impl_->topology;
  std::set<std::pair<std::size_t, int>> cut_ports;
  for (const Value& cut : cuts) cut_ports.emplace(cut.node->id, cut.port);
  const auto is_open = [&](auto edge) {
    return topology[edge].is_live &&
           !cut_ports.contains({source(edge, topology), topology[edge].port});
  };
  const Dependencies dependencies(topology, is_open);
  std::vector<boost::default_color_type> colors(id_limit(), boost::white_color);
  for (const Node* root : roots) {
    if (colors[root->id] != boost::white_color) continue;
    depth_first_visit(dependencies.graph(), root->id, boost::default_dfs_visitor(), colors.data());
  }
  std::vector<bool> reached(colors.size());
  for (std::size_t id = 0; id < colors.size(); ++id) reached[id] = colors[id] != boost::white_color;
  return reached;
}

int Graph::size() const { return static_cast<int>(impl_->by_name.size()); }
int Graph::id_limit() const { return static_cast<int>(impl_->nodes.size()); }
const OpRegistry& Graph::ops() const { return *impl_->ops; }
int Graph::use_count(const Node& node) const { return impl_->topology[node.id].use_count; }
std::vector<const Node*> Graph::arguments() const { return indexed_nodes(impl_->nodes, "_Arg"); }
std::vector<const Node*> Graph::results() const { return indexed_nodes(impl_->nodes, "_Retval"); }

const Node* Graph::find(std::string_view name) const {
  const auto found = impl_->by_name.find(name);
  return found == impl_->by_name.end() ? nullptr : found->second;
}

const Node& Graph::node(std::string_view name) const {
  if (const Node* found = find(name)) return *found;
  std::vector<std::string> names;
  for (const Node* node : nodes()) names.push_back(node->name);
  fail(ErrorCode::kNotFound, "no node is named '{}'{}", name, did_you_mean(name, names));
}

Value Graph::value(std::string_view tensor_name) const {
  const auto [name, port] = parse_tensor_name(tensor_name);
  if (port == kControlPort) reject("'{}' is a control input, not a tensor", tensor_name);
  return node(name).output(port);
}

std::string Graph::unique_name(std::string_view base) {
  std::string name(base);
  while (find(name)) name = fmt::format("{}_{}", base, ++impl_->last_name_suffix);
  return name;
}

std::vector<const Node*> Graph::control_inputs(const Node& node) const {
  const Topology& topology = impl_->topology;
  std::vector<const Node*> controls;
  for (const auto edge : boost::make_iterator_range(in_edges(node.id, topology))) {
    if (topology[edge].is_live && topology[edge].port == kControlPort) {
      controls.push_back(&impl_->nodes[source(edge, topology)]);
    }
  }
  std::ranges::sort(controls, {}, &Node::name);
  controls.erase(std::unique(controls.begin(), controls.end()), controls.end());
  return controls;
}

std::vector<Use> Graph::uses(const Node& node) const {
  const Topology& topology = impl_->topology;
  std::vector<Use> uses;
  for (const auto edge : boost::make_iterator_range(out_edges(node.id, topology))) {
    const EdgeInfo& info = topology[edge];
    if (info.is_live)
      uses.push_back({&impl_->nodes[target(edge, topology)], info.input, info.port});
  }
  return uses;
}

NodeSpec Graph::spec_of(const Node& node, std::span<const Node* const> copies) const {
  NodeSpec spec{node.op,     node.inputs, node.attrs, node.name, control_inputs(node),
                node.device, node.origins};
  for (Value& input : spec.inputs) input.node = copies[input.node->id];
  for (const Node*& control : spec.control_inputs) control = copies[control->id];
  return spec;
}

}  // namespace headrace
