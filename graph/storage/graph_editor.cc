#include "graph/storage/graph_editor.h"

#include "graph/infer.h"
#include "graph/storage/graph_impl.h"

namespace headrace {

void GraphEditor::reserve(std::size_t node_count) { impl_.reserve(node_count); }

const Node& GraphEditor::add_as_is(Node node, std::span<const Node* const> control_inputs) {
  return impl_.insert(std::move(node), control_inputs);
}

void GraphEditor::charge_for(const Function& function) {
  impl_.census.add_function(Census::of(function.body));
}

void GraphEditor::check_owns(const Node& node) const { impl_.check_owns(&node); }

void GraphEditor::redirect_uses(const Node& node, std::span<const Value> values,
                                std::span<const Node* const> stand_ins,
                                std::span<const Node* const> waits, int first_spared_id) {
  const Topology& topology = impl_.topology;
  boost::container::small_vector<Use, 4> moved;
  for (const auto edge : boost::make_iterator_range(out_edges(node.id, topology))) {
    const EdgeInfo& info = topology[edge];
    const auto consumer = static_cast<int>(target(edge, topology));
    if (!info.is_live || consumer >= first_spared_id) continue;
    moved.push_back({impl_.nodes[consumer], info.input, info.port});
    impl_.unlink(edge);
  }
  for (const auto& [consumer, input, port] : moved) {
    if (port == kControlPort) {
      for (const Node* stand_in : stand_ins) add_control_input(*consumer, *stand_in);
    } else {
      const Value value = values[port];
      impl_.has_doubtful_edges |= node.has(kUnknownOp) || value.dtype() != node.outputs[port].dtype;
      // A shape rule may also look at what its input is made from, as Reshape's does.
      impl_.states[consumer->id].is_stale = true;
      impl_.nodes[consumer->id]->inputs[input] = value;
      impl_.link(*value.node, *consumer, value.port, input);
    }
    for (const Node* wait : waits) add_control_input(*consumer, *wait);
  }
}

void GraphEditor::set_inputs(const Node& node, std::span<const Value> values) {
  for (const auto edge : boost::make_iterator_range(in_edges(node.id, impl_.topology))) {
    const auto [input, port, is_live] = impl_.topology[edge];
    if (is_live && port != kControlPort && node.inputs[input] != values[input]) impl_.unlink(edge);
  }
  for (int i = 0; i < std::ssize(values); ++i) {
    if (std::exchange(impl_.nodes[node.id]->inputs[i], values[i]) != values[i])
      impl_.link(*values[i].node, node, values[i].port, i);
  }
}

void GraphEditor::add_control_input(const Node& node, const Node& control) {
  impl_.link(control, node, kControlPort, kControlPort);
}

void GraphEditor::erase(const Node& node) { impl_.erase(node); }

void GraphEditor::rename(const Node& node, std::string name) {
  impl_.rename(node, std::move(name));
}

std::vector<std::string>& GraphEditor::origins(const Node& node) {
  return impl_.nodes[node.id]->origins;
}

void GraphEditor::annotate(const Node& node, std::string name, Attr value) {
  impl_.nodes[node.id]->attrs.insert_or_assign(std::move(name), std::move(value));
}

bool GraphEditor::follows_effect(const Node& node) const {
  return impl_.states[node.id].follows_effect;
}

int GraphEditor::control_count(const Node& node) const {
  return impl_.states[node.id].control_count;
}

void GraphEditor::refresh(const Node& node) {
  if (!std::exchange(impl_.states[node.id].is_stale, false)) return;
  std::vector<Type> types;
  try {
    types = infer_outputs(node);
    for (std::size_t i = 0; i < types.size(); ++i) {
      types[i].shape = types[i].shape.merged_with(node.outputs[i].shape);
    }
  } catch (const Error&) {
    return;  // the node is now known to fail, which it must do only if it is run
  }
  // A Reshape's shape also follows from the values of the short integer tensors before it.
  const auto may_list_sizes = [](const Type& type) {
    return (type.dtype == DType::kInt32 || type.dtype == DType::kInt64) && type.shape.has_rank() &&
           type.shape.rank() <= 1;
  };
  if (types == node.outputs && std::ranges::none_of(types, may_list_sizes)) return;
  impl_.nodes[node.id]->outputs = std::move(types);
  for (const auto next : boost::make_iterator_range(adjacent_vertices(node.id, impl_.topology)))
    impl_.states[next].is_stale = true;
}

void GraphEditor::refresh_all() {
  for (const int id : impl_.order()) {
    if (impl_.states[id].is_stale) refresh(*impl_.nodes[id]);
  }
}

}  // namespace headrace
