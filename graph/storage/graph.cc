#include <ranges>
#include <set>

#include <headrace/analysis.h>

#include "core/fail.h"
#include "graph/infer.h"
#include "graph/storage/graph_impl.h"

namespace headrace {
namespace {

std::vector<const Node*> indexed_nodes(const Census& census, std::string_view op) {
  std::vector<const Node*> found = census.anchors();
  std::erase_if(found, [&](const Node* node) { return node->op != op; });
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

Graph::Graph(const OpRegistry& ops) : impl_(std::make_unique<Impl>(ops)) {}
Graph::Graph(Graph&& other) noexcept = default;
Graph::~Graph() = default;

Graph::Graph(const Graph& other) : Graph(other.ops()) {
  impl_->reserve(other.size());
  impl_->has_doubtful_edges = other.impl_->has_doubtful_edges;
  std::vector<const Node*> copies(other.id_limit());
  for (const Node* node : other.nodes()) {
    Node copy = *node;
    for (Value& input : copy.inputs) input.node = copies[input.node->id];
    std::vector<const Node*> controls = control_inputs_by_id(other, *node);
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
      std::vector<Type>& outputs = impl_->nodes[input.node->id]->outputs;
      const std::int64_t missing = input.node->output(input.port).port + 1 - std::ssize(outputs);
      if (missing <= 0) continue;
      check_spare_outputs(impl_->census.spare_outputs() + missing);
      impl_->census.add_outputs(missing);
      outputs.resize(input.port + 1);
    }
    if (node.has(kUnknownOp)) node.outputs.resize(1);
    complete_attrs(node);
    declared = declared_inputs(node);
    check_inputs(node, declared);
    node.outputs = infer_outputs(node);
    check_spare_outputs(impl_->census.spare_outputs() + std::ssize(node.outputs));
  } catch (...) {
    rethrow_in(node.describe());
  }
  // Only its consumers can tell what an unknown op produces, which matters when it is fed.
  for (std::size_t i = 0; i < declared.size(); ++i) {
    const auto [producer, port] = node.inputs[i];
    if (!producer->has(kUnknownOp)) continue;
    DType& dtype = impl_->nodes[producer->id]->outputs[port].dtype;
    if (dtype == DType::kUnknown) dtype = declared[i].dtype;
  }
  return impl_->insert(std::move(node), spec.control_inputs);
}

std::vector<const Node*> Graph::nodes() const {
  const std::vector<int>& order = impl_->order();
  std::vector<const Node*> ordered(order.size());
  std::ranges::transform(order, ordered.begin(), [&](int id) { return impl_->nodes[id]; });
  return ordered;
}

std::vector<bool> Graph::reachable_from(std::span<const Node* const> roots,
                                        std::span<const Value> cuts) const {
  const Topology& topology = impl_->topology;
  std::set<std::pair<std::size_t, int>> cut_ports;
  std::vector<bool> has_cut(id_limit());
  for (const Value& cut : cuts) {
    cut_ports.emplace(cut.node->id, cut.port);
    has_cut[cut.node->id] = true;
  }
  std::vector<bool> reached(id_limit());
  for (const Node* root : roots) reached[root->id] = true;
  for (const int id : std::views::reverse(impl_->order())) {
    if (!reached[id]) continue;
    for (const auto edge : boost::make_iterator_range(in_edges(id, topology))) {
      const std::size_t from = source(edge, topology);
      const EdgeInfo& info = topology[edge];
      if (info.is_live && !(has_cut[from] && cut_ports.contains({from, info.port})))
        reached[from] = true;
    }
  }
  return reached;
}

int Graph::size() const { return impl_->by_name.size(); }
int Graph::id_limit() const { return static_cast<int>(impl_->nodes.size()); }
const OpRegistry& Graph::ops() const { return *impl_->ops; }
int Graph::use_count(const Node& node) const { return impl_->states[node.id].use_count; }
std::vector<const Node*> Graph::arguments() const { return indexed_nodes(impl_->census, "_Arg"); }
std::vector<const Node*> Graph::results() const { return indexed_nodes(impl_->census, "_Retval"); }
const Node* Graph::find(std::string_view name) const { return impl_->find(name); }

const Node& Graph::node(std::string_view name) const {
  if (const Node* found = find(name)) return *found;
  std::vector<std::string> names;
  for (const Node* node : nodes()) names.push_back(node->name);
  fail(ErrorCode::kNotFound, "no node is named '{}'{}", name, did_you_mean(name, names));
}

TensorName Graph::locate(std::string_view tensor_name) const {
  const TensorName split = parse_tensor_name(tensor_name);
  return split.node.size() < tensor_name.size() && find(tensor_name) ? TensorName{tensor_name}
                                                                     : split;
}

Value Graph::value(std::string_view tensor_name) const {
  const auto [name, port] = locate(tensor_name);
  if (port == kControlPort) reject("'{}' is a control input, not a tensor", tensor_name);
  return node(name).output(port);
}

std::string Graph::unique_name(std::string_view base) {
  std::string name(base);
  while (find(name)) name = fmt::format("{}_{}", base, ++impl_->last_name_suffix);
  return name;
}

std::vector<const Node*> Graph::control_inputs(const Node& node) const {
  std::vector<const Node*> controls = control_inputs_by_id(*this, node);
  std::ranges::sort(controls, {}, &Node::name);
  return controls;
}

std::vector<Use> Graph::uses(const Node& node) const {
  const Topology& topology = impl_->topology;
  std::vector<Use> uses;
  uses.reserve(use_count(node));
  for (const auto edge : boost::make_iterator_range(out_edges(node.id, topology))) {
    const EdgeInfo& info = topology[edge];
    if (info.is_live) uses.push_back({impl_->nodes[target(edge, topology)], info.input, info.port});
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
