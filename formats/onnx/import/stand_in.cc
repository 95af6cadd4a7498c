#include "formats/onnx/import/stand_in.h"

#include "formats/onnx/carried.h"
#include "formats/onnx/import/lowerings.h"
#include "formats/onnx/tensors.h"
#include "graph/stand_ins.h"

namespace headrace::onnx::importing {
namespace {

/// With its domain, since TensorFlow has other ops of the same names.
std::string qualified_op(const std::string& domain, const std::string& op) {
  return (domain.empty() ? "ai.onnx" : domain) + "." + op;
}

/// The ops that we lack, of this node and inside it.
void list_lacking(const Scope& scope, const proto::Node& node, std::set<std::string>& ops) {
  if (!find_lowering(node, scope.opset_of(node)) && !scope.canvas().context().function_for(node))
    ops.insert(qualified_op(node.domain(), node.op_type()));
  for (const proto::Attribute& attribute : node.attribute()) {
    for (const proto::Node& inner : attribute.g().node()) list_lacking(scope, inner, ops);
  }
}

/// Subgraphs and external data refer to what lies outside the node, which export does not keep.
bool is_self_contained(const Attributes& attributes) {
  return std::ranges::none_of(attributes, [](const auto& entry) {
    return entry.second->has_g() || entry.second->type() == proto::Attribute::GRAPHS ||
           entry.second->t().data_location() != 0;
  });
}

/// Has `spec` carry the node, and take exactly the inputs that it names.
void carry(const Scope& scope, const proto::Node& node, const Attributes& attributes,
           NodeSpec& spec) {
  proto::Node copy = node;
  copy.clear_attribute();
  for (const auto& [name, value] : attributes) {
    proto::Attribute& attribute = *copy.add_attribute() = *value;
    attribute.set_name(name);
  }
  spec.inputs.clear();
  for (std::string& input : *copy.mutable_input()) {
    if (scope.is_left_out(input)) input.clear();
    if (!input.empty()) spec.inputs.push_back(scope.find(input).value());
  }
  std::vector<std::string> types;
  for (const std::string& output : node.output()) {
    const proto::ValueInfo* declared = scope.declaration_of(output);
    types.push_back(declared ? declared->type().SerializeAsString() : "");
  }
  spec.attrs.insert({{kSourceNodeAttr, copy.SerializeAsString()},
                     {kSourceOpsetAttr, scope.opset_of(node)},
                     {kSourceTypesAttr, types}});
}

}  // namespace

Exprs stand_in(Scope& scope, const proto::Node& node, const Exprs& operands,
               const std::string& obstacle) {
  NodeSpec spec{qualified_op(node.domain(), node.op_type())};
  for (const Expr& operand : operands) spec.inputs.push_back(operand.value());
  std::set<std::string> lacking;
  list_lacking(scope, node, lacking);
  if (lacking.empty() && !obstacle.empty()) {
    spec.attrs.emplace(kObstacleAttr, obstacle);
  } else if (lacking != std::set{spec.op}) {
    spec.attrs.emplace(kLacksAttr, std::vector(lacking.begin(), lacking.end()));
  }
  if (const Attributes attributes = scope.attributes_of(node); is_self_contained(attributes))
    carry(scope, node, attributes, spec);
  const Expr added = scope.canvas().add(std::move(spec));
  Exprs outputs;
  for (int port = 0; port < node.output_size(); ++port) {
    const proto::ValueInfo* declared = scope.declaration_of(node.output(port));
    const Type type = declared ? read_value_info(*declared).type : Type();
    // With a declared type, what follows can be imported, and can run if this value is fed.
    outputs.push_back(
        type.dtype == DType::kUnknown
            ? op("Identity", {added[port]})
            : op("EnsureShape", {added[port]}, {{"T", type.dtype}, {"shape", type.shape}}));
  }
  return outputs;
}

Expr stand_in_for_value(Canvas& canvas, const std::string& op, const std::string& obstacle) {
  return canvas.add({qualified_op("", op), {}, {{kObstacleAttr, obstacle}}});
}

}  // namespace headrace::onnx::importing
