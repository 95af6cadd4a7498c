#include "graph/assemble.h"

#include <headrace/id_table.h>

#include "core/fail.h"
#include "graph/infer.h"
#include "graph/storage/graph_editor.h"
#include "graph/storage/ordering.h"

namespace headrace {
namespace {

std::string describe(const LooseNode& node) {
  const std::string place = node.line > 0 ? fmt::format("line {}: ", node.line) : "";
  return fmt::format("{}node '{}' ({})", place, node.spec.name, node.spec.op);
}

/// Of one unknown op. A saver's RestoreV2 has a port for each variable, so there can be thousands.
class PortNames {
 public:
  explicit PortNames(const Attrs& attrs) {
    const auto given = attrs.find(kPortNamesAttr);
    if (given == attrs.end() || !given->second.get_if<Attr::List>()) return;
    names_ = *given->second.get_if<Attr::List>();
    for (int port = 0; port < std::ssize(names_); ++port) {
      if (const auto* name = names_[port].get_if<std::string>()) ports_.emplace(*name, port);
    }
  }

  /// A new name gets the next port.
  int port(const std::string& name) {
    const auto [entry, is_new] = ports_.emplace(name, static_cast<int>(names_.size()));
    if (is_new) names_.emplace_back(name);
    return entry->second;
  }

  const Attr::List& list() const { return names_; }

 private:
  Attr::List names_;
  std::map<std::string, int> ports_;
};

}  // namespace

std::vector<std::vector<int>> find_producers(const std::vector<LooseNode>& nodes) {
  const std::hash<std::string> hash;
  IdTable positions;
  positions.reserve(nodes.size());
  const auto position_of = [&](const std::string& name) {
    return positions.find(hash(name), [&](int at) { return nodes[at].spec.name == name; });
  };
  for (int i = 0; i < std::ssize(nodes); ++i) {
    constexpr int kLead = 8;
    if (i + kLead < std::ssize(nodes)) positions.prefetch(hash(nodes[i + kLead].spec.name));
    const std::string& name = nodes[i].spec.name;
    if (name.empty()) reject("{}: it has no name", describe(nodes[i]));
    if (position_of(name) != IdTable::kNone)
      reject("{}: duplicate name: another node has it too", describe(nodes[i]));
    positions.insert(hash(name), i);
  }
  std::vector<std::vector<int>> producers(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    producers[i].reserve(nodes[i].inputs.size());
    for (const LooseNode::Input& input : nodes[i].inputs) {
      // Most inputs are the node before, which saves a cache miss.
      const bool is_previous = i > 0 && nodes[i - 1].spec.name == input.node;
      const int found = is_previous ? static_cast<int>(i) - 1 : position_of(input.node);
      if (found != IdTable::kNone) {
        producers[i].push_back(found);
        continue;
      }
      std::vector<std::string> names;
      for (const LooseNode& other : nodes) {
        if (&other != &nodes[i]) names.push_back(other.spec.name);
      }
      fail(ErrorCode::kNotFound, "{}: its input '{}' is missing from the graph{}",
           describe(nodes[i]), input.node, did_you_mean(input.node, names));
    }
  }
  return producers;
}

void number_unknown_ports(std::vector<LooseNode>& nodes,
                          const std::vector<std::vector<int>>& producers,
                          const std::function<bool(const std::string& op)>& is_unknown) {
  std::map<int, PortNames> names_of;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (std::size_t k = 0; k < producers[i].size(); ++k) {
      LooseNode::Input& input = nodes[i].inputs[k];
      const NodeSpec& producer = nodes[producers[i][k]].spec;
      if (input.output.empty() || !is_unknown(producer.op)) continue;
      PortNames& names = names_of.try_emplace(producers[i][k], producer.attrs).first->second;
      input.port = names.port(fmt::format("{}:{}", std::exchange(input.output, ""), input.port));
      if (input.port >= kMaxOutputs) {
        fail(ErrorCode::kResourceExhausted,
             "{}: more of its outputs are named than the limit of {}",
             describe(nodes[producers[i][k]]), kMaxOutputs);
      }
    }
  }
  for (const auto& [producer, names] : names_of)
    nodes[producer].spec.attrs.insert_or_assign(std::string(kPortNamesAttr), names.list());
}

Value named_output(const Node& producer, const LooseNode::Input& input) {
  if (input.output.empty()) return producer.output(input.port);
  int first = 0;
  for (const ArgDef& arg : producer.def->outputs) {
    const int size = arg_size(producer, arg);
    if (arg.name == input.output && input.port < size) return producer.output(first + input.port);
    first += size;
  }
  fail(ErrorCode::kNotFound, "{} has no output '{}:{}'", producer.describe(), input.output,
       input.port);
}

Graph assemble(const OpRegistry& ops, std::vector<LooseNode> nodes) {
  const std::vector<std::vector<int>> producers = find_producers(nodes);
  number_unknown_ports(nodes, producers, [&](const std::string& op) {
    return (ops.find(op).traits & kUnknownOp) != 0;
  });

  Graph graph(ops);
  GraphEditor(graph).reserve(nodes.size());
  std::vector<const Node*> added(nodes.size());
  for (const int i : order_by_needs(producers, [&](int at) { return nodes[at].spec.name; })) {
    LooseNode& node = nodes[i];
    node.spec.inputs.reserve(node.inputs.size());
    try {
      for (std::size_t k = 0; k < node.inputs.size(); ++k) {
        const Node* producer = added[producers[i][k]];
        if (node.inputs[k].port == kControlPort) {
          node.spec.control_inputs.push_back(producer);
        } else {
          node.spec.inputs.push_back(named_output(*producer, node.inputs[k]));
        }
      }
    } catch (...) {
      rethrow_in(describe(node));
    }
    try {
      added[i] = &graph.add(std::move(node.spec));
    } catch (Error& error) {
      if (node.line > 0) error.add_context(fmt::format("line {}", node.line));
      throw;
    }
  }
  return graph;
}

std::string port_name(Value value) {
  const Node& node = *value.node;
  int index = value.port;
  if (node.attrs.contains(kPortNamesAttr)) {
    const auto& names = node.attr<Attr::List>(kPortNamesAttr);
    if (index < std::ssize(names) && names[index].get_if<std::string>())
      return *names[index].get_if<std::string>();
  }
  for (const ArgDef& arg : node.def->outputs) {
    if (index < arg_size(node, arg)) return fmt::format("{}:{}", arg.name, index);
    index -= arg_size(node, arg);
  }
  fail(ErrorCode::kUnimplemented, "{}: the name of its output {} is unknown; list it in '{}'",
       node.describe(), value.port, kPortNamesAttr);
}

}  // namespace headrace
