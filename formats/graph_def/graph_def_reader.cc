#include <google/protobuf/util/message_differencer.h>

#include "core/fail.h"
#include "formats/codecs.h"
#include "formats/graph_def/attr_proto.h"
#include "formats/graph_def/messages.h"
#include "formats/tf1_flow/control_flow.h"
#include "graph/assemble.h"
#include "graph/gradients.h"
#include "graph/infer.h"
#include "ops/data/dataset_attrs.h"

namespace headrace {
namespace {

/// "node", "node:1" or "^node"; in a function, also "node:output:1".
LooseNode::Input read_input(std::string_view text, bool is_in_function) {
  const auto [name, port] = parse_tensor_name(text);
  const std::size_t colon = is_in_function ? name.find(':') : std::string_view::npos;
  if (colon == std::string_view::npos) return {std::string(name), port};
  return {std::string(name.substr(0, colon)), port, std::string(name.substr(colon + 1))};
}

/// Passes cannot read protobuf, so what the options say of them becomes attributes.
void add_pass_choices(Attrs& attrs) {
  const auto serialized = attrs.find("serialized_options");
  const std::string* bytes =
      serialized == attrs.end() ? nullptr : serialized->second.get_if<std::string>();
  proto::DatasetOptions options;
  if (!bytes || !options.ParseFromString(*bytes))
    reject("its serialized_options are missing or damaged");
  const auto& chosen = options.optimization_options();
  const bool has_no_defaults =
      chosen.has_apply_default_optimizations() && !chosen.apply_default_optimizations();
  Attr::List enabled;
  Attr::List disabled;
  const auto choose = [&](const char* pass, bool is_set, bool is_on) {
    if (is_set || has_no_defaults) (is_on ? enabled : disabled).emplace_back(pass);
  };
  choose("filter_fusion", chosen.has_filter_fusion(), chosen.filter_fusion());
  choose("map_batch_fusion", chosen.has_map_batch_fusion(), chosen.map_batch_fusion());
  choose("map_filter_fusion", chosen.has_map_filter_fusion(), chosen.map_filter_fusion());
  choose("map_fusion", chosen.has_map_fusion(), chosen.map_fusion());
  choose("noop_elimination", chosen.has_noop_elimination(), chosen.noop_elimination());
  choose(kShuffleAndRepeatFusion, chosen.has_shuffle_and_repeat_fusion(),
         chosen.shuffle_and_repeat_fusion());
  if (!enabled.empty()) attrs.insert_or_assign(kEnabledPassesAttr, enabled);
  if (!disabled.empty()) attrs.insert_or_assign(kDisabledPassesAttr, disabled);
}

void forget_scalar_shape(Attrs& attrs) {
  const auto shape = attrs.find("shape");
  if (shape != attrs.end() && shape->second == Attr(Shape())) shape->second = Shape::unknown();
}

LooseNode read_node(const proto::NodeDef& message, bool is_in_function, int producer,
                    Allowance& allowance) {
  LooseNode node{{message.op(), {}, {}, message.name(), {}, message.device()}};
  try {
    check_plain_name(message.name());
    node.spec.attrs = read_attrs(message.attr(), allowance);
    if (message.op() == "OptionsDataset") add_pass_choices(node.spec.attrs);
  } catch (...) {
    rethrow_in(fmt::format("node '{}' ({})", message.name(), message.op()));
  }
  const bool is_old = producer <= kLastProducerWithoutScalarPlaceholders;
  if (message.op() == "Variable" || (is_old && message.op() == "Placeholder"))
    forget_scalar_shape(node.spec.attrs);
  const auto& origins = message.experimental_debug_info().original_node_names();
  node.spec.origins.assign(origins.begin(), origins.end());
  node.inputs.reserve(message.input_size());
  for (const std::string& input : message.input())
    node.inputs.push_back(read_input(input, is_in_function));
  return node;
}

DType argument_dtype(const proto::FunctionDef::Signature::Arg& arg) {
  if (arg.type() == proto::DT_INVALID) {
    fail(ErrorCode::kUnimplemented, "argument '{}' has no fixed dtype, which is not supported",
         arg.name());
  }
  return read_dtype(arg.type());
}

void add_target_for_unknown_ops(const proto::FunctionDef& message, const OpRegistry& ops,
                                std::vector<LooseNode>& nodes) {
  LooseNode target{{"_Target", {}, {}, "unknown_effects" + std::string(kTargetSuffix)}};
  for (const proto::NodeDef& node : message.node_def()) {
    if (ops.find(node.op()).traits & kUnknownOp)
      target.inputs.push_back({node.name(), kControlPort});
  }
  if (!target.inputs.empty()) nodes.push_back(std::move(target));
}

/// A GraphDef's contents, which no longer need the message.
struct LooseGraphDef {
  struct Function {
    std::string name;
    std::vector<LooseNode> nodes;
    Attrs attrs;
  };
  int producer = 0;
  std::vector<LooseNode> nodes = {};
  std::vector<Function> functions = {};
};

LooseGraphDef::Function read_function(const proto::FunctionDef& message, const OpRegistry& ops,
                                      int producer, Allowance& allowance) {
  std::vector<LooseNode> nodes;
  for (const auto& arg : message.signature().input_arg()) {
    nodes.push_back(
        {{"_Arg", {}, {{"T", argument_dtype(arg)}, {"index", nodes.size()}}, arg.name()}});
  }
  for (const auto& entry : message.arg_attr()) {
    if (entry.key() < nodes.size())
      nodes[entry.key()].spec.attrs.merge(read_attrs(entry.value().attr(), allowance));
  }
  for (const proto::NodeDef& node : message.node_def())
    nodes.push_back(read_node(node, true, producer, allowance));

  std::map<std::string_view, std::string_view> returned;
  for (const auto& entry : message.ret()) returned[entry.key()] = entry.value();
  int index = 0;
  for (const auto& arg : message.signature().output_arg()) {
    if (!returned.contains(arg.name()))
      reject("nothing is returned for its output '{}'", arg.name());
    nodes.push_back({{"_Retval",
                      {},
                      {{"T", argument_dtype(arg)}, {"index", index++}},
                      arg.name() + std::string(kResultSuffix)},
                     {read_input(returned[arg.name()], true)}});
  }
  for (const auto& entry : message.control_ret()) {
    nodes.push_back({{"_Target", {}, {}, entry.key() + std::string(kTargetSuffix)},
                     {{entry.value(), kControlPort}}});
  }
  // Older functions do not list their effects, and any op that we do not know may be one.
  if (message.signature().is_stateful() && message.control_ret().empty())
    add_target_for_unknown_ops(message, ops, nodes);
  allowance.spend_on_outputs(ops, nodes);
  return {message.signature().name(), std::move(nodes), read_attrs(message.attr(), allowance)};
}

/// An old function may call another by using its name as an op, as the loops of `ctc_loss` do.
void make_calls_explicit(std::vector<LooseNode>& nodes, const OpRegistry& ops,
                         const std::map<std::string_view, const proto::FunctionDef*>& library) {
  const auto dtypes = [](const auto& arguments) {
    Attr::List list;
    for (const auto& argument : arguments) list.emplace_back(argument_dtype(argument));
    return list;
  };
  std::map<std::pair<std::string, std::string>, int> ports;  // by node and name of the result
  for (LooseNode& node : nodes) {
    const auto callee = library.find(node.spec.op);
    if (callee == library.end() || (ops.find(node.spec.op).traits & kUnknownOp) == 0) continue;
    const auto& signature = callee->second->signature();
    node.spec.op = "StatefulPartitionedCall";
    node.spec.attrs = {{"f", FunctionRef{signature.name()}},
                       {"Tin", dtypes(signature.input_arg())},
                       {"Tout", dtypes(signature.output_arg())}};
    for (int port = 0; const auto& result : signature.output_arg())
      ports[{node.spec.name, result.name()}] = port++;
  }
  if (ports.empty()) return;
  for (LooseNode& node : nodes) {
    for (LooseNode::Input& input : node.inputs) {
      const auto port = ports.find({input.node, input.output});
      if (port != ports.end() && input.port == 0) input = {input.node, port->second};
    }
  }
}

void note_gradients(const proto::GraphDef::Library& library, LooseGraphDef& loose) {
  std::map<std::string_view, Attrs*> attrs;
  for (LooseGraphDef::Function& function : loose.functions) attrs[function.name] = &function.attrs;
  for (const auto& entry : library.gradient()) {
    if (attrs.contains(entry.function_name()))
      attrs[entry.function_name()]->insert_or_assign(kGradientAttr, entry.gradient_func());
  }
  std::map<std::string_view, Attr::List> op_types;
  for (const auto& entry : library.registered_gradients())
    op_types[entry.gradient_func()].emplace_back(entry.registered_op_type());
  for (const auto& [function, types] : op_types) {
    if (attrs.contains(function)) attrs[function]->insert_or_assign(kGradientOfAttr, types);
  }
}

void free_tensor_contents(proto::NodeDef& node) {
  for (proto::AttrEntry& entry : *node.mutable_attr()) {
    if (!entry.value().tensor().tensor_content().empty())
      std::string().swap(*entry.mutable_value()->mutable_tensor()->mutable_tensor_content());
  }
}

LooseGraphDef read_contents(proto::GraphDef& message, const OpRegistry& ops, Allowance& allowance) {
  if (message.node().empty()) reject("it has no nodes: it is empty, or not a GraphDef");
  LooseGraphDef loose{message.versions().producer()};
  loose.nodes.reserve(message.node_size());
  for (proto::NodeDef& node : *message.mutable_node()) {
    loose.nodes.push_back(read_node(node, false, loose.producer, allowance));
    free_tensor_contents(node);
  }
  allowance.spend_on_outputs(ops, loose.nodes);
  std::map<std::string_view, const proto::FunctionDef*> firsts;
  for (const proto::FunctionDef& function : message.library().function()) {
    const std::string& name = function.signature().name();
    try {
      // TensorFlow allows a repeated function, which comes of joining graphs.
      if (const auto [first, is_new] = firsts.emplace(name, &function); is_new) {
        loose.functions.push_back(read_function(function, ops, loose.producer, allowance));
      } else if (!google::protobuf::util::MessageDifferencer::Equals(*first->second, function)) {
        reject("duplicate name: another function has it too");
      }
    } catch (...) {
      rethrow_in(fmt::format("function '{}'", name));
    }
  }
  for (auto& function : loose.functions) make_calls_explicit(function.nodes, ops, firsts);
  note_gradients(message.library(), loose);
  return loose;
}

Module assemble_module(LooseGraphDef loose, const OpRegistry& ops) {
  Module module(ops);
  module.producer = loose.producer;
  std::set<std::string> names;
  for (const auto& function : loose.functions) names.insert(function.name);
  module.graph = assemble_structured(module, std::move(loose.nodes), false, names);
  for (auto& [name, nodes, attrs] : loose.functions) {
    try {
      Graph body = assemble_structured(module, std::move(nodes), true, names);
      module.functions.emplace(name, Function{std::move(body), std::move(attrs)});
    } catch (...) {
      rethrow_in(fmt::format("function '{}'", name));
    }
  }
  return module;
}

}  // namespace

Module read_graph_def(std::string bytes, bool is_text, const OpRegistry& ops,
                      Allowance& allowance) {
  google::protobuf::Arena arena;
  auto& message = *proto::GraphDef::default_instance().New(&arena);
  parse_message(std::move(bytes), is_text, "GraphDef", message);
  LooseGraphDef loose = read_contents(message, ops, allowance);
  arena.Reset();  // the graph can use that memory
  return assemble_module(std::move(loose), ops);
}

Module read_graph_def(proto::GraphDef& message, const OpRegistry& ops, Allowance& allowance) {
  return assemble_module(read_contents(message, ops, allowance), ops);
}

}  // namespace headrace
