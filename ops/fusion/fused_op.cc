#include "ops/fusion/fused_op.h"

#include <algorithm>

#include <headrace/rewriter.h>

#include "core/dispatch.h"
#include "ops/elementwise/formula.h"
#include "ops/shapes/nn_shapes.h"
#include "ops/shapes/reductions.h"
#include "ops/shapes/schemas.h"
#include "ops/shapes/slices.h"

namespace headrace {
namespace {

Fusability role_if(bool condition, FusionRole role, const char* obstacle) {
  return condition ? Fusability{role} : Fusability{FusionRole::kNone, obstacle};
}

constexpr const char* kWrongDType = "fused code does not take its dtype";

Fusability as_elementwise(std::string_view op, const Node& node) {
  return role_if(find_formula(op, widened(node.inputs.back().dtype())) != nullptr,
                 FusionRole::kElementwise, kWrongDType);
}

bool has_plain_types(const Node& node) {
  const auto is_number = [](DType dtype) { return contains(kPlainTypes, dtype); };
  return std::ranges::all_of(node.inputs, is_number, &Value::dtype) &&
         std::ranges::all_of(node.outputs, is_number, &Type::dtype);
}

std::vector<Value> expand_fused(const Node& node, Rewriter& rewriter) {
  const Graph& body = rewriter.module().function(node.attr<FunctionRef>("f").name).body;
  check_fits_body(node, body);
  return copy_body(body, node.inputs,
                   [&](NodeSpec spec) -> const Node& { return rewriter.add(std::move(spec)); });
}

}  // namespace

bool is_fused_body(const Graph& graph) {
  const std::vector<const Node*> results = graph.results();
  return !results.empty() && results[0]->attrs.contains(kFusedResultAttr);
}

bool is_reduction_op(const OpDef& def) { return reduction_of(def.name) || def.name == "Softmax"; }

bool is_product(const Node& node) {
  return node.op == "MatMul" || is_batch_matmul(node) || is_convolution(node);
}

Fusability fusability(const Node& node) {
  using enum FusionRole;
  if (find_elementwise_op(node.op)) return as_elementwise(node.op, node);
  if (node.op == "BiasAdd" || node.op == "AddN") return as_elementwise("AddV2", node);
  if (node.op == "Select") return as_elementwise("SelectV2", node);
  if (node.op == "Cast") {
    return role_if(has_plain_types(node) && !node.attr<bool>("Truncate"), kElementwise,
                   kWrongDType);
  }
  if (node.op == "ZerosLike" || node.op == "OnesLike")
    return role_if(has_plain_types(node), kElementwise, kWrongDType);
  if (node.has(Trait::kElementwise)) return {kNone, "its formula is not known"};
  if (node.op == "Softmax") {
    return role_if(contains(kFloats | kHalves, node.outputs[0].dtype), kReduction, kWrongDType);
  }
  if (reduction_of(node.op)) {
    if (!has_plain_types(node)) return {kNone, kWrongDType};
    return role_if(node.inputs[1].constant() != nullptr, kReduction, "its axes are not constant");
  }
  if (Slicer::handles(node)) {
    bool is_fixed = false;
    succeeds([&] { is_fixed = has_plain_types(node) && constant_indices(node); });
    return {is_fixed ? kSlice : kNone};
  }
  if (is_product(node)) {
    if (is_convolution(node) && is_channels_first(node)) return {kNone, "its channels come first"};
    const DType dtype = node.outputs[0].dtype;
    const bool is_uniform = node.inputs[0].dtype() == dtype && node.inputs[1].dtype() == dtype;
    return role_if(contains(kFloats, dtype) && is_uniform, kProduct,
                   "it is not float32 or float64");
  }
  return {kNone};
}

bool may_compute_input(const Node& node, int input) {
  if (Slicer::handles(node) || is_product(node)) return false;
  return input == 0 ||
         (!reduction_of(node.op) && !(node.op == "BiasAdd" && is_channels_first(node)));
}

void check_fits_body(const Node& node, const Graph& body) {
  const auto argument_dtype = [](const Node* argument) { return argument->outputs[0].dtype; };
  const auto result_dtype = [](const Node* result) { return result->inputs[0].dtype(); };
  if (!std::ranges::equal(body.arguments(), node.inputs, {}, argument_dtype, &Value::dtype) ||
      !std::ranges::equal(body.results(), node.outputs, {}, result_dtype, &Type::dtype)) {
    reject("its inputs and outputs are not those of function '{}'",
           node.attr<FunctionRef>("f").name);
  }
}

std::vector<Value> copy_body(const Graph& body, std::span<const Value> arguments,
                             const std::function<const Node&(NodeSpec)>& add) {
  const std::vector<const Node*> parameters = body.arguments();
  if (parameters.size() != arguments.size()) {
    reject("its function takes {} inputs, but is given {}", parameters.size(), arguments.size());
  }
  std::vector<const Node*> copies(body.id_limit());
  for (std::size_t i = 0; i < arguments.size(); ++i) copies[parameters[i]->id] = arguments[i].node;
  const auto copy_of = [&](const Value& value) {
    if (value.node->op == "_Arg") return arguments[value.node->attr<std::int64_t>("index")];
    return Value{copies[value.node->id], value.port};
  };
  for (const Node* node : body.nodes()) {
    if (node->op == "_Arg" || node->op == "_Retval" || node->op == "_Target") continue;
    NodeSpec spec = body.spec_of(*node, copies);
    std::ranges::transform(node->inputs, spec.inputs.begin(), copy_of);
    copies[node->id] = &add(std::move(spec));
  }
  std::vector<Value> results;
  for (const Node* result : body.results()) results.push_back(copy_of(result->inputs[0]));
  return results;
}

void add_fused_op(OpRegistry& ops) {
  ops.add(OpDef(kFusedOp, "args: *Tin -> output: *Tout")
              .calls("f")
              .shapes(output_shapes_attr)
              .exported_as(expand_fused));
}

}  // namespace headrace
