#include "formats/tf1_flow/flow_graph.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "core/fail.h"
#include "graph/infer.h"
#include "graph/storage/ordering.h"

namespace headrace::flow {
namespace {

int flow_output_count(const Vertex& vertex) {
  if (vertex.is("ControlTrigger")) return 0;
  return vertex.is("Switch") || vertex.is("Merge") ? 2 : 1;
}

void check_flow_input_count(const Vertex& vertex) {
  const int count = vertex.data_count();
  const int wanted = vertex.is("ControlTrigger") ? 0 : (vertex.is("Switch") ? 2 : 1);
  if (vertex.is("Merge") ? count < wanted : count != wanted)
    reject("takes {} inputs, but has {}", wanted, count);
}

/// Finds dtypes as `Graph::add` would, and the ports behind the output names of a function. Shapes
/// are left alone, since those of a loop's first iteration need not last.
class DtypeFinder {
 public:
  DtypeFinder(const OpRegistry& ops, FlowGraph& graph, const std::vector<LooseNode>& nodes)
      : ops_(ops), graph_(graph), loose_(nodes), typed_(nodes.size()) {}

  void visit(int id) {
    Vertex& vertex = graph_[id];
    Node& node = typed_[id];
    node.name = vertex.spec.name;
    node.op = vertex.spec.op;
    node.def = &ops_.find(node.op);
    for (int i = 0; i < vertex.data_count(); ++i) {
      if (!graph_.is_back_edge(id, vertex.inputs[i]))
        node.inputs.push_back(resolve(vertex.inputs[i], loose_[id].inputs[i]));
    }
    if (vertex.is_unknown) {
      node.outputs.resize(1);
    } else if (vertex.is_ref_form || is_flow_op(node.op)) {
      type_flow_op(vertex, node);
    } else {
      node.attrs = vertex.spec.attrs;
      type_known_op(vertex, node);
    }
  }

  void finish(int id) {
    for (const Type& type : typed_[id].outputs) graph_[id].dtypes.push_back(type.dtype);
  }

 private:
  Value resolve(Edge& edge, const LooseNode::Input& input) {
    Node& producer = typed_[edge.node];
    if (!is_flow_op(producer.op)) {
      edge.port = named_output(producer, input).port;
    } else if (input.output == "output_true" || input.output == "value_index") {
      ++edge.port;
    }
    const Value value = producer.output(edge.port);
    if (edge.port >= std::ssize(producer.outputs)) producer.outputs.resize(edge.port + 1);
    return value;
  }

  /// Only its consumers can tell what an unknown op produces.
  void learn(Edge value, DType dtype) {
    DType& known = typed_[value.node].outputs[value.port].dtype;
    if (known == DType::kUnknown) known = dtype;
  }

  void type_flow_op(const Vertex& vertex, Node& node) {
    check_flow_input_count(vertex);
    node.def = &ops_.find("Identity");
    if (vertex.is("ControlTrigger")) return;
    if (node.inputs.empty()) reject("no value enters its loop variable");
    DType dtype = node.inputs[0].dtype();
    const auto given = vertex.spec.attrs.find("T");
    if (dtype == DType::kUnknown && given != vertex.spec.attrs.end() &&
        given->second.get_if<DType>())
      dtype = *given->second.get_if<DType>();
    node.outputs.assign(flow_output_count(vertex), {dtype});
    if (vertex.is("Merge")) node.outputs[1].dtype = DType::kInt32;
    if (!graph_[vertex.inputs[0].node].is("NextIteration")) learn(vertex.inputs[0], dtype);
    if (!vertex.is("Switch")) return;
    learn(vertex.inputs[1], DType::kBool);
    if (node.inputs[1].dtype() != DType::kBool)
      reject("its predicate is {}, but bool is needed", to_string(node.inputs[1].dtype()));
  }

  void type_known_op(const Vertex& vertex, Node& node) {
    complete_attrs(node);
    const std::vector<Type> declared = declared_inputs(node);
    if (declared.size() != node.inputs.size())
      reject("takes {} inputs, but has {}", declared.size(), node.inputs.size());
    for (std::size_t i = 0; i < declared.size(); ++i) learn(vertex.inputs[i], declared[i].dtype);
    if (node.def->type_rule)
      fail(ErrorCode::kUnimplemented, "its outputs cannot be typed inside TF1 control flow");
    for (const ArgDef& arg : node.def->outputs) {
      if (arg.is_list) {
        for (const DType dtype : node.list_attr<DType>(arg.type_attr))
          node.outputs.push_back({dtype});
      } else {
        const DType dtype = arg.type_attr.empty() ? arg.dtype : node.attr<DType>(arg.type_attr);
        node.outputs.insert(node.outputs.end(), arg_size(node, arg), {dtype});
      }
    }
  }

  const OpRegistry& ops_;
  FlowGraph& graph_;
  const std::vector<LooseNode>& loose_;
  std::vector<Node> typed_;
};

}  // namespace

bool is_flow_op(std::string_view op) {
  constexpr std::array<std::string_view, 13> kOps = {
      "Switch",           "Merge",       "Enter",         "Exit",     "NextIteration",
      "LoopCond",         "RefSwitch",   "RefMerge",      "RefEnter", "RefExit",
      "RefNextIteration", "RefIdentity", "ControlTrigger"};
  return std::ranges::find(kOps, op) != kOps.end();
}

int Vertex::data_count() const {
  const auto is_data = [](const Edge& input) { return !input.is_control(); };
  return static_cast<int>(std::ranges::partition_point(inputs, is_data) - inputs.begin());
}

std::vector<Edge> Vertex::controls() const { return {inputs.begin() + data_count(), inputs.end()}; }

void Vertex::become(std::string op, Attrs attrs) {
  spec.op = std::move(op);
  spec.attrs = std::move(attrs);
}

FlowGraph::FlowGraph(const OpRegistry& ops, std::vector<LooseNode> nodes) {
  for (LooseNode& node : nodes) {
    std::ranges::stable_partition(
        node.inputs, [](const LooseNode::Input& input) { return input.port != kControlPort; });
  }
  const std::vector<std::vector<int>> producers = find_producers(nodes);
  const auto is_unknown = [&](const std::string& op) {
    return !is_flow_op(op) && (ops.find(op).traits & kUnknownOp) != 0;
  };
  number_unknown_ports(nodes, producers, is_unknown);
  vertices_.resize(nodes.size());
  for (int id = 0; id < size(); ++id) {
    for (std::size_t k = 0; k < producers[id].size(); ++k)
      vertices_[id].inputs.push_back({producers[id][k], nodes[id].inputs[k].port});
  }
  for (int id = 0; id < size(); ++id) {
    Vertex& vertex = vertices_[id];
    vertex.spec = std::move(nodes[id].spec);
    std::string& op = vertex.spec.op;
    vertex.is_made = false;
    vertex.is_unknown = is_unknown(op);
    vertex.is_stateful = (ops.find(op).traits & (kStateful | kUnknownOp)) == kStateful;
    vertex.is_ref_form = is_flow_op(op) && op.starts_with("Ref");
    if (vertex.is_ref_form) op.erase(0, std::string_view("Ref").size());
  }
  DtypeFinder finder(ops, *this, nodes);
  for (const int id : order()) {
    try {
      finder.visit(id);
    } catch (...) {
      rethrow_in(describe(id));
    }
  }
  for (int id = 0; id < size(); ++id) finder.finish(id);
}

int FlowGraph::add(Vertex vertex) {
  vertices_.push_back(std::move(vertex));
  return size() - 1;
}

int FlowGraph::add_identity(std::string name, Edge value, const std::vector<Edge>& controls) {
  Vertex identity{{"Identity", {}, {}, std::move(name)}, {value}, {dtype(value)}};
  identity.inputs.insert(identity.inputs.end(), controls.begin(), controls.end());
  return add(std::move(identity));
}

int FlowGraph::add_constant(std::string name, const Tensor& value, std::vector<Edge> controls) {
  return add(
      {{"Const", {}, {{"value", value}}, std::move(name)}, std::move(controls), {value.dtype()}});
}

int FlowGraph::add_alias(std::string name, const Vertex& ref, std::vector<Edge> controls) {
  const DType* dtype = ref.variable->attrs.at("dtype").get_if<DType>();
  Vertex alias{*ref.variable, std::move(controls), {*dtype}, ref.variable};
  alias.spec.name = std::move(name);
  return add(std::move(alias));
}

DType FlowGraph::dtype(Edge value) const {
  const std::vector<DType>& known = vertices_[value.node].dtypes;
  return value.port < std::ssize(known) ? known[value.port] : DType::kUnknown;
}

std::vector<DType> FlowGraph::dtypes(const std::vector<Edge>& values) const {
  std::vector<DType> found;
  found.reserve(values.size());
  for (const Edge& value : values) found.push_back(dtype(value));
  return found;
}

std::string FlowGraph::describe(int id) const {
  return fmt::format("node '{}' ({})", vertices_[id].spec.name, vertices_[id].spec.op);
}

bool FlowGraph::is_back_edge(int consumer, Edge input) const {
  return !input.is_control() && vertices_[consumer].is("Merge") &&
         vertices_[input.node].is("NextIteration");
}

std::vector<int> FlowGraph::order() const {
  std::vector<std::vector<int>> needs(vertices_.size());
  for (int id = 0; id < size(); ++id) {
    if (vertices_[id].is_gone) continue;
    for (const Edge& input : vertices_[id].inputs) {
      if (!is_back_edge(id, input)) needs[id].push_back(input.node);
    }
  }
  std::vector<int> ids = order_by_needs(needs, [&](int id) { return vertices_[id].spec.name; });
  std::erase_if(ids, [&](int id) { return vertices_[id].is_gone; });
  return ids;
}

std::vector<bool> FlowGraph::reachable_from(
    std::vector<int> roots,
    const std::function<void(int id, std::vector<int>& needs)>& add_needs) const {
  std::vector<bool> reached(vertices_.size());
  while (!roots.empty()) {
    const int id = roots.back();
    roots.pop_back();
    if (reached[id]) continue;
    reached[id] = true;
    for (const Edge& input : vertices_[id].inputs) roots.push_back(input.node);
    if (add_needs) add_needs(id, roots);
  }
  return reached;
}

std::int64_t FlowGraph::weight() const {
  std::int64_t weight = 0;
  for (const Vertex& vertex : vertices_)
    weight += 1 + std::ssize(vertex.inputs) + std::ssize(vertex.dtypes);
  return weight;
}

std::vector<LooseNode> FlowGraph::to_nodes() && {
  std::unordered_set<std::string> taken;
  int suffix = 0;
  for (const bool is_made : {false, true}) {
    for (Vertex& vertex : vertices_) {
      if (vertex.is_gone || vertex.is_made != is_made) continue;
      const std::string base = vertex.spec.name;
      while (!taken.insert(vertex.spec.name).second)
        vertex.spec.name = fmt::format("{}_{}", base, ++suffix);
    }
  }
  std::vector<LooseNode> nodes;
  nodes.reserve(taken.size());
  for (int id = 0; id < size(); ++id) {
    if (vertices_[id].is_gone) continue;
    LooseNode& node = nodes.emplace_back(LooseNode{vertices_[id].spec});
    for (const Edge& input : vertices_[id].inputs) {
      if (vertices_[input.node].is_gone) {
        reject("{}: its input {} is inside a branch or a loop", describe(id), describe(input.node));
      }
      node.inputs.push_back({vertices_[input.node].spec.name, input.port});
    }
  }
  return nodes;
}

}  // namespace headrace::flow
