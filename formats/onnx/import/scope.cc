#include "formats/onnx/import/scope.h"

#include "core/fail.h"
#include "formats/onnx/dtypes.h"
#include "formats/onnx/import/lowerings.h"
#include "formats/onnx/import/stand_in.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/tensors.h"
#include "graph/storage/ordering.h"

namespace headrace::onnx::importing {
namespace {

/// Its inputs, and what its subgraphs read from outside.
std::set<std::string> names_read_by(const proto::Node& node) {
  std::set<std::string> names(node.input().begin(), node.input().end());
  for (const proto::Attribute& attribute : node.attribute()) {
    if (attribute.has_g()) names.merge(outer_names(attribute.g()));
  }
  names.erase("");
  return names;
}

std::string label_of(const proto::Node& node) {
  if (!node.name().empty()) return node.name();
  const auto named = std::ranges::find_if_not(node.output(), &std::string::empty);
  return named == node.output().end() ? node.op_type() : *named;
}

std::vector<int> running_order(const NodeMessages& nodes) {
  std::unordered_map<std::string_view, int> producers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].output()) {
      if (!output.empty() && !producers.emplace(output, i).second)
        reject("duplicate name: '{}' is the output of two nodes", output);
    }
  }
  std::vector<std::vector<int>> needs(nodes.size());
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : names_read_by(nodes[i])) {
      if (const auto found = producers.find(name); found != producers.end())
        needs[i].push_back(found->second);
    }
  }
  return order_by_needs(needs, [&](int at) { return label_of(nodes[at]); });
}

/// It is nodes that are fed and fetched, so each name needs a new one with no other output.
Expr with_own_node(Canvas& canvas, const Expr& value, int first_id) {
  const Node& node = value.node();
  if (node.id >= first_id && node.origins.empty() && node.outputs.size() == 1 &&
      !node.has(kUnknownOp))
    return value;
  if (const Tensor* constant = value.value().constant())
    return canvas.builder().constant(*constant);
  return canvas.with_kind(op("Identity", {value}), canvas.kind_of(value));
}

}  // namespace

std::set<std::string> outer_names(const proto::Graph& graph) {
  std::set<std::string> names;
  for (const proto::Node& node : graph.node()) names.merge(names_read_by(node));
  for (const proto::ValueInfo& output : graph.output()) names.insert(output.name());
  for (const proto::ValueInfo& input : graph.input()) names.erase(input.name());
  for (const proto::Tensor& initializer : graph.initializer()) names.erase(initializer.name());
  for (const proto::SparseTensor& sparse : graph.sparse_initializer())
    names.erase(sparse.values().name());
  for (const proto::Node& node : graph.node()) {
    for (const std::string& output : node.output()) names.erase(output);
  }
  return names;
}

Scope Scope::of_model(Canvas& canvas, const proto::Model& model) {
  Scope scope(canvas);
  scope.is_model_ = true;
  scope.read_opsets(model.opset_import());
  const proto::Graph& graph = model.graph();
  for (const proto::ValueInfo& input : graph.input()) canvas.reserve_name(input.name());
  for (const proto::Tensor& initializer : graph.initializer())
    canvas.reserve_name(initializer.name());
  for (const proto::Node& node : graph.node()) {
    for (const std::string& output : node.output()) canvas.reserve_name(output);
  }
  return scope;
}

Scope Scope::inner(Canvas& canvas) const {
  Scope scope(canvas);
  scope.prefix_ = prefix_;
  scope.opsets_ = opsets_;
  scope.given_attributes_ = given_attributes_;
  scope.left_out_ = left_out_;
  return scope;
}

void Scope::read_opsets(const google::protobuf::RepeatedPtrField<proto::Opset>& opsets) {
  for (const proto::Opset& opset : opsets) opsets_[domain_of(opset.domain())] = opset.version();
  const auto own = opsets_.find("");
  if (own != opsets_.end() && (own->second < kOldestOpset || own->second > kNewestOpset)) {
    fail(ErrorCode::kUnimplemented,
         "its opset is {}, but must be from {} to {}; onnx.version_converter.convert_version "
         "changes it",
         own->second, kOldestOpset, kNewestOpset);
  }
}

std::int64_t Scope::opset_of(const proto::Node& node) const {
  const auto found = opsets_.find(domain_of(node.domain()));
  if (found != opsets_.end()) return found->second;
  if (domain_of(node.domain()).empty()) reject("the model does not say which opset it uses");
  return 1;
}

Attributes Scope::attributes_of(const proto::Node& node) const {
  Attributes attributes;
  for (const proto::Attribute& attribute : node.attribute()) {
    const proto::Attribute* value = &attribute;
    if (!attribute.ref_attr_name().empty()) {
      const auto given = given_attributes_.find(attribute.ref_attr_name());
      if (given == given_attributes_.end()) continue;
      value = given->second;
    }
    if (!attributes.emplace(attribute.name(), value).second)
      reject("attribute '{}' is given twice", attribute.name());
  }
  return attributes;
}

const proto::ValueInfo* Scope::declaration_of(const std::string& name) const {
  const auto found = declarations_.find(name);
  return found == declarations_.end() ? nullptr : found->second;
}

Expr Scope::find(const std::string& name) const {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  fail(ErrorCode::kNotFound, "no input, initializer or node gives the value '{}'", name);
}

void Scope::define(const std::string& name, const Expr& value) {
  if (is_model_) {
    if (!value.value().constant()) canvas_.keep(value);
    canvas_.name_exactly(value.node(), name);
  } else {
    canvas_.name_like(value.node(), prefix_ + name);
  }
  bind(name, value);
}

void Scope::add_initializers(const proto::Graph& graph) {
  for (const auto* infos : {&graph.value_info(), &graph.output()}) {
    for (const proto::ValueInfo& info : *infos) declarations_[info.name()] = &info;
  }
  const auto add = [&](const std::string& name, const auto& message) {
    canvas_.context().count_nodes(1);
    try {
      define(name, canvas_.builder().constant(canvas_.context().tensor(message)));
    } catch (Error& error) {
      if (error.code() != ErrorCode::kUnimplemented)
        rethrow_in(fmt::format("initializer '{}'", name));
      define(name, stand_in_for_value(canvas_, "Constant", error.what()));
    }
  };
  for (const proto::Tensor& initializer : graph.initializer()) add(initializer.name(), initializer);
  for (const proto::SparseTensor& sparse : graph.sparse_initializer())
    add(sparse.values().name(), sparse);
}

void Scope::add_input(const proto::ValueInfo& input) {
  canvas_.context().count_nodes(1);
  const Type type = read_value_info(input).type;
  const Attrs attrs = {{"dtype", type.dtype}, {"shape", type.shape}};
  const auto initial = values_.find(input.name());
  if (initial != values_.end() && initial->second.node().has(kBoundary))
    reject("duplicate name: another input has it too");
  if (type.dtype == DType::kUnknown) {
    const char* const obstacle =
        input.type().has_tensor_type() ? "its element type" : "it is not a tensor";
    define(input.name(), stand_in_for_value(canvas_, "Input", obstacle));
  } else if (initial == values_.end()) {
    define(input.name(), canvas_.builder().op("Placeholder", {}, attrs));
  } else {
    define(input.name(), op("PlaceholderWithDefault", {initial->second}, attrs));
  }
}

void Scope::add_nodes(const NodeMessages& nodes) {
  for (const int position : running_order(nodes)) {
    try {
      add_node(nodes[position]);
    } catch (...) {
      rethrow_in(
          fmt::format("node '{}' ({})", label_of(nodes[position]), nodes[position].op_type()));
    }
  }
}

Exprs Scope::add_graph(const proto::Graph& graph, const Exprs& inputs) {
  const Context::Nesting nesting(canvas_.context());
  if (graph.input_size() != std::ssize(inputs))
    reject("its subgraph must take {} inputs, but takes {}", inputs.size(), graph.input_size());
  add_initializers(graph);
  for (int i = 0; i < graph.input_size(); ++i) bind(graph.input(i).name(), inputs[i]);
  add_nodes(graph.node());
  Exprs outputs;
  for (const proto::ValueInfo& output : graph.output()) outputs.push_back(find(output.name()));
  return outputs;
}

void Scope::add_node(const proto::Node& node) {
  const int first_id = canvas_.graph().id_limit();
  const proto::Function* const function = canvas_.context().function_for(node);
  const Exprs results = function ? call(*function, node) : translate(node);
  const std::string origin = prefix_ + label_of(node);
  for (int i = 0; i < node.output_size(); ++i) {
    if (node.output(i).empty()) continue;
    if (is_model_ && values_.contains(node.output(i)))
      reject("duplicate name: '{}' is an input or an initializer too", node.output(i));
    const Expr value = with_own_node(canvas_, settled(results[i]), first_id);
    canvas_.label(value, first_id, prefix_ + node.output(i), origin);
    define(node.output(i), value);
  }
  canvas_.context().count_nodes(1 + (function ? 0 : canvas_.graph().id_limit() - first_id));
}

Exprs Scope::translate(const proto::Node& node) {
  const std::int64_t opset = opset_of(node);
  Exprs operands;
  for (const std::string& name : names_read_by(node)) {
    if (!is_left_out(name)) operands.push_back(find(name));
  }
  const Lowering* const lowering = find_lowering(node, opset);
  if (!lowering || std::ranges::count(operands, DType::kUnknown, &Expr::dtype) > 0)
    return stand_in(*this, node, operands);
  // A declared rank may be wrong for some runs, so it is trusted only where one is needed.
  const auto has_rank = [](const Expr& operand) { return operand.shape().has_rank(); };
  for (bool trusts_declarations = std::ranges::all_of(operands, has_rank);;
       trusts_declarations = true) {
    try {
      return Source(*this, node, trusts_declarations).lowered_by(*lowering);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnimplemented) throw;
      if (trusts_declarations) return stand_in(*this, node, operands, error.what());
    }
  }
}

Exprs Scope::call(const proto::Function& function, const proto::Node& node) {
  const Context::Nesting nesting(canvas_.context());
  if (node.input_size() > function.input_size() || node.output_size() > function.output_size())
    reject("it has more inputs or outputs than its function");
  Scope body(canvas_);
  constexpr std::size_t kLongestPrefix = 200;
  body.prefix_ = (prefix_ + label_of(node)).substr(0, kLongestPrefix) + "/";
  body.opsets_ = opsets_;
  body.read_opsets(function.opset_import());
  body.given_attributes_ = attributes_of(node);
  for (const proto::Attribute& usual : function.attribute_default())
    body.given_attributes_.emplace(usual.name(), &usual);
  for (int i = 0; i < function.input_size(); ++i) {
    if (i < node.input_size() && !is_left_out(node.input(i))) {
      body.bind(function.input(i), find(node.input(i)));
    } else {
      body.left_out_.insert(function.input(i));
    }
  }
  body.add_nodes(function.node());
  Exprs results;
  for (int i = 0; i < node.output_size(); ++i) results.push_back(body.find(function.output(i)));
  return results;
}

}  // namespace headrace::onnx::importing
