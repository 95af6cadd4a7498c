#include "formats/onnx/export/boundary.h"

#include <headrace/analysis.h>

#include "formats/onnx/carried.h"
#include "formats/onnx/export/target.h"
#include "formats/onnx/tensors.h"

namespace headrace::onnx::exporting {
namespace {

bool is_model_input(const Node& node) {
  return node.op == "Placeholder" ||
         (node.op == "PlaceholderWithDefault" && node.inputs[0].constant());
}

/// What the file said of a value that a node we could not import gives, serialized.
std::string carried_type(Value value) {
  while (value.node->has(kForwardsInput)) value = value.node->inputs[value.port];
  if (!value.node->attrs.contains(kSourceTypesAttr)) return "";
  const auto types = value.node->list_attr<std::string>(kSourceTypesAttr);
  return value.port < std::ssize(types) ? types[value.port] : "";
}

/// Of a graph that declares none: what it was optimized for, and all else that nothing uses. A
/// `_Retval` stands for its input.
std::vector<Value> implied_outputs(const Module& module) {
  std::vector<Value> values;
  std::set<const Node*> fetched;
  for (const std::string& fetch : module.interface.fetches) {
    const auto [name, port] = module.graph.locate(fetch);
    const Node* const node = module.graph.find(name);
    if (!node || std::ranges::count(values, Value{node, port}) > 0) continue;
    values.push_back({node, port});
    fetched.insert(node);
  }
  for (const Node* sink : sinks(module.graph)) {
    const int ports = sink->op == "_Retval" ? 1 : static_cast<int>(sink->outputs.size());
    for (int port = 0; port < ports && !fetched.contains(sink); ++port)
      values.push_back({sink, port});
  }
  return values;
}

}  // namespace

Boundary::Boundary(const Module& module) : is_declared_(!module.interface.outputs.empty()) {
  const Graph& graph = module.graph;
  for (const Interface::Entry& entry : module.interface.outputs)
    outputs_.push_back({entry, graph.value(entry.name)});
  const auto port_of = [&](const std::string& name, const Value& value) {
    const auto alias = module.interface.aliases.find(value.name());
    return Port{{alias == module.interface.aliases.end() ? name : alias->second}, value};
  };
  for (const Value& value : is_declared_ ? std::vector<Value>() : implied_outputs(module)) {
    const bool is_result = value.node->op == "_Retval";
    outputs_.push_back(port_of(is_result ? value.node->name : value.name(),
                               is_result ? value.node->inputs[0] : value));
  }
  if (outputs_.empty()) reject("an ONNX model needs an output, and the graph has none");
  std::vector<const Node*> roots;
  for (const Port& output : outputs_) roots.push_back(output.value.node);
  nodes_ = exported_nodes(graph, roots);

  std::set<const Node*> listed;
  for (const Interface::Entry& entry : module.interface.inputs) {
    const Value value = graph.value(entry.name);
    if (is_model_input(*value.node) && listed.insert(value.node).second)
      inputs_.push_back({entry, value});
  }
  for (const Node* node : nodes_) {
    if (is_model_input(*node) && !listed.contains(node))
      inputs_.push_back(port_of(node->name, node->output()));
  }
}

void Boundary::describe(const Port& port, proto::ValueInfo& message) const {
  try {
    if (const std::string type = carried_type(port.value);
        port.value.dtype() == DType::kUnknown && !type.empty()) {
      message.set_name(port.entry.name);
      if (message.mutable_type()->ParseFromString(type)) return;
    }
    Interface::Entry entry = port.entry;
    if (port.value.dtype() != DType::kUnknown) entry.type.dtype = port.value.dtype();
    const Shape& inferred = port.value.shape();
    if (!inferred.is_compatible_with(entry.type.shape)) entry = {entry.name, {entry.type.dtype}};
    entry.type.shape = entry.type.shape.merged_with(inferred);
    if (!entry.type.shape.has_rank() && !is_declared_)
      unspellable("an unknown rank; pin the inputs' shapes, as with --shape");
    write_value_info(entry, message);
  } catch (...) {
    rethrow_in(fmt::format("'{}'", port.entry.name));
  }
}

void Boundary::write_inputs(Frame& frame) const {
  for (const Port& input : inputs_) {
    const Node& node = *input.value.node;
    describe(input, *frame.sheet().graph().add_input());
    frame.bind(node, input.entry.name);
    if (!node.inputs.empty())
      frame.sheet().draft().initializers[input.entry.name] = *node.inputs[0].constant();
  }
}

void Boundary::write_outputs(Frame& frame) const {
  Sheet& sheet = frame.sheet();
  Names tensors;
  for (const Port& output : outputs_)
    tensors.push_back(sheet.in_layout(*output.value.node, frame.wire(output.value), {}));
  std::set<Name> computed;
  for (const proto::Node& node : sheet.graph().node())
    computed.insert(node.output().begin(), node.output().end());
  std::map<Name, Name> new_names;
  std::set<Name> given;
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Name& name = outputs_[i].entry.name;
    describe(outputs_[i], *sheet.graph().add_output());
    if (tensors[i] == name || !given.insert(name).second) continue;
    const bool is_free = computed.erase(tensors[i]) > 0;
    new_names[is_free ? tensors[i]
                      : sheet.add(*outputs_[i].value.node, "Identity", {tensors[i]}).output(0)] =
        name;
  }
  for (const Port& input : inputs_) given.insert(input.entry.name);
  for (const Node* node : nodes_) {
    if (node->outputs.size() != 1 || node->has(kUnknownOp) || given.contains(node->name)) continue;
    const Wire& wire = frame.wire(node->output());
    const bool is_as_it_is =
        wire.layout.empty() && !wire.is_stacked && !contains(kComplexes, node->outputs[0].dtype);
    if (is_as_it_is && computed.erase(wire.name) > 0) new_names[wire.name] = node->name;
  }
  rename_values(sheet.graph(), new_names);
}

}  // namespace headrace::onnx::exporting
