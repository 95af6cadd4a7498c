#include <google/protobuf/text_format.h>

#include <headrace/analysis.h>

#include "core/fail.h"
#include "formats/codecs.h"
#include "formats/graph_def/attr_proto.h"
#include "formats/graph_def/messages.h"
#include "graph/assemble.h"
#include "graph/gradients.h"

namespace headrace {
namespace {

std::string input_name(const Value& value, bool is_in_function) {
  if (!is_in_function || value.node->op == "_Arg") return value.name();
  return value.node->name + ":" + port_name(value);
}

/// TensorFlow refuses a node that is to be placed with one that a pass has removed.
void drop_lost_colocations(const Graph& graph, Attrs& attrs) {
  constexpr std::string_view kPrefix = "loc:@";
  const auto found = attrs.find("_class");
  if (found == attrs.end() || !found->second.get_if<Attr::List>()) return;
  Attr::List groups = *found->second.get_if<Attr::List>();
  std::erase_if(groups, [&](const Attr& group) {
    const auto* name = group.get_if<std::string>();
    return name && name->starts_with(kPrefix) && !graph.find(name->substr(kPrefix.size()));
  });
  found->second = groups;
}

Attrs exported_attrs(const Graph& graph, const Node& node) {
  Attrs attrs = node.attrs;
  std::erase_if(attrs, [](const auto& attr) {
    return attr.first == kPortNamesAttr || attr.second == Attr(DType::kUnknown);
  });
  drop_lost_colocations(graph, attrs);
  return attrs;
}

void write_node(const Graph& graph, const Node& node, bool is_in_function, proto::NodeDef& message,
                Allowance& allowance) {
  message.set_name(node.name);
  message.set_op(node.op);
  message.set_device(node.device);
  for (const Value& input : node.inputs) message.add_input(input_name(input, is_in_function));
  for (const Node* control : graph.control_inputs(node)) message.add_input("^" + control->name);
  write_attrs(exported_attrs(graph, node), *message.mutable_attr(), allowance);
  for (const std::string& origin : node.origins) {
    message.mutable_experimental_debug_info()->add_original_node_names(origin);
  }
}

proto::DataType signature_dtype(const Node& node) {
  if (node.attr<DType>("T") == DType::kUnknown) {
    fail(ErrorCode::kUnimplemented,
         "{}: a GraphDef needs its dtype, but it comes from an unknown op", node.describe());
  }
  return static_cast<proto::DataType>(node.attr<DType>("T"));
}

class FunctionWriter {
 public:
  FunctionWriter(const Graph& body, proto::FunctionDef& message, Allowance& allowance)
      : body_(body), message_(message), allowance_(allowance) {}

  void write() {
    for (const Node* node : body_.arguments()) write_argument(*node);
    for (const Node* node : body_.nodes()) {
      if (node->name.find(':') != std::string::npos)
        reject("{}: in a function of a GraphDef, a name cannot have a colon", node->describe());
      if (node->has(kStateful) || !called_functions(*node).empty())
        message_.mutable_signature()->set_is_stateful(true);
      if (node->op == "_Target") {
        write_target(*node);
      } else if (node->op != "_Arg" && node->op != "_Retval") {
        write_node(body_, *node, true, *message_.add_node_def(), allowance_);
      }
    }
    for (const Node* node : body_.results()) write_result(*node);
  }

 private:
  /// A name that, with `suffix`, belongs to no node but `owner`, and was not given out before.
  std::string free_name(const std::string& base, std::string_view suffix, const Node* owner) {
    for (std::string name = base;; name = fmt::format("{}_{}", base, ++tries_)) {
      const std::string whole = name + std::string(suffix);
      const Node* holder = body_.find(whole);
      if ((!holder || holder == owner) && given_.insert(whole).second) return name;
    }
  }

  /// The reader adds the suffix again.
  std::string output_name(const Node& node, std::string_view suffix) {
    const std::string& name = node.name;
    return free_name(name.substr(0, name.size() - (name.ends_with(suffix) ? suffix.size() : 0)),
                     suffix, &node);
  }

  void write_argument(const Node& node) {
    auto& arg = *message_.mutable_signature()->add_input_arg();
    arg.set_name(node.name);
    arg.set_type(signature_dtype(node));
    Attrs attrs = node.attrs;
    if (node.outputs[0].shape.has_rank())
      attrs.emplace("_output_shapes", Attr::List{node.outputs[0].shape});
    std::erase_if(attrs, [](const auto& attr) { return !attr.first.starts_with('_'); });
    if (attrs.empty()) return;
    auto& entry = *message_.add_arg_attr();
    entry.set_key(message_.signature().input_arg_size() - 1);
    write_attrs(attrs, *entry.mutable_value()->mutable_attr(), allowance_);
  }

  /// A function's output cannot have control inputs in a GraphDef, so a node of `op` takes them.
  /// Returns its name.
  std::string write_stand_in(Node node, const char* op) {
    node.op = op;
    node.name = free_name(node.name + "/wait", "", nullptr);
    node.attrs.erase("index");
    write_node(body_, node, true, *message_.add_node_def(), allowance_);
    return node.name;
  }

  void write_result(const Node& node) {
    auto& arg = *message_.mutable_signature()->add_output_arg();
    arg.set_name(output_name(node, kResultSuffix));
    arg.set_type(signature_dtype(node));
    auto& entry = *message_.add_ret();
    entry.set_key(arg.name());
    entry.set_value(body_.control_inputs(node).empty()
                        ? input_name(node.inputs[0], true)
                        : write_stand_in(node, "Identity") + ":output:0");
  }

  void write_target(const Node& node) {
    auto& entry = *message_.add_control_ret();
    entry.set_key(output_name(node, kTargetSuffix));
    message_.mutable_signature()->add_control_output(entry.key());
    const std::vector<const Node*> controls = body_.control_inputs(node);
    const bool names_one_node = controls.size() == 1 && controls[0]->op != "_Arg";
    entry.set_value(names_one_node ? controls[0]->name : write_stand_in(node, "NoOp"));
  }

  const Graph& body_;
  proto::FunctionDef& message_;
  Allowance& allowance_;
  std::set<std::string> given_;
  int tries_ = 0;
};

/// Moves a function's registrations from its attributes to the library.
void write_gradients(const Module& module, const std::string& name, Attrs& attrs,
                     proto::GraphDef::Library& library) {
  const auto gradient = attrs.extract(kGradientAttr);
  const std::string* function = gradient ? gradient.mapped().get_if<std::string>() : nullptr;
  if (function && module.functions.contains(*function)) {
    auto& entry = *library.add_gradient();
    entry.set_function_name(name);
    entry.set_gradient_func(*function);
  }
  const auto types = attrs.extract(kGradientOfAttr);
  if (!types || !types.mapped().get_if<Attr::List>()) return;
  for (const Attr& type : *types.mapped().get_if<Attr::List>()) {
    if (!type.get_if<std::string>()) continue;
    auto& entry = *library.add_registered_gradients();
    entry.set_gradient_func(name);
    entry.set_registered_op_type(*type.get_if<std::string>());
  }
}

}  // namespace

void write_graph_def(const Module& module, proto::GraphDef& message, Allowance& allowance) {
  int producer = module.producer;
  for (const Node* node : module.graph.nodes()) {
    write_node(module.graph, *node, false, *message.add_node(), allowance);
    if (node->op == "Placeholder" && node->outputs[0].shape.is_scalar()) {
      producer = std::max(producer, kLastProducerWithoutScalarPlaceholders + 1);
    }
  }
  for (const auto& [name, function] : module.functions) {
    proto::FunctionDef& written = *message.mutable_library()->add_function();
    written.mutable_signature()->set_name(name);
    Attrs attrs = function.attrs;
    write_gradients(module, name, attrs, *message.mutable_library());
    write_attrs(attrs, *written.mutable_attr(), allowance);
    FunctionWriter(function.body, written, allowance).write();
  }
  if (producer != 0) message.mutable_versions()->set_producer(producer);
}

std::string write_graph_def(const Module& module, bool is_text, Allowance& allowance) {
  proto::GraphDef message;
  write_graph_def(module, message, allowance);
  if (!std::in_range<int>(message.ByteSizeLong())) {
    fail(ErrorCode::kResourceExhausted, "a GraphDef must be under 2 GiB");
  }
  if (!is_text) return message.SerializeAsString();
  google::protobuf::TextFormat::Printer printer;
  printer.SetHideUnknownFields(true);
  std::string text;
  printer.PrintToString(message, &text);
  return text;
}

}  // namespace headrace
