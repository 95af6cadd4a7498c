#include "ops/fusion/fused_op.h"

#include <algorithm>

#include <headrace/formula.h>
#include <headrace/rewriter.h>

#include "core/dispatch.h"
#include "ops/elementwise/formula.h"
#include "ops/fusion/indexing.h"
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

constexpr const char* kNoFormula = "its formula is not known";

bool has_plain_types(const Node& node) {
  const auto is_number = [](DType dtype) { return contains(kPlainTypes, dtype); };
  return std::ranges::all_of(node.inputs, is_number, &Value::dtype) &&
         std::ranges::all_of(node.outputs, is_number, &Type::dtype);
}

/// The built-in elementwise op whose formula the node computes with.
std::string_view formula_op(const Node& node) {
  if (node.op == "BiasAdd" || node.op == "AddN") return "AddV2";
  return node.op == "Select" ? "SelectV2" : std::string_view(node.op);
}

Fusability as_elementwise(const Node& node) {
  constexpr FusionRole kRole = FusionRole::kElementwise;
  if (node.op == "Cast")
    return role_if(has_plain_types(node) && !node.attr<bool>("Truncate"), kRole, kWrongDType);
  if (node.op == "ZerosLike" || node.op == "OnesLike")
    return role_if(has_plain_types(node), kRole, kWrongDType);
  if (!find_elementwise_op(formula_op(node))) return {FusionRole::kNone, kNoFormula};
  return role_if(find_formula(formula_op(node), widened(node.inputs.back().dtype())) != nullptr,
                 kRole, kWrongDType);
}

Fusability as_composite(const Node& node) {
  std::shared_ptr<const Graph> formula;
  if (!succeeds([&] { formula = formula_of(node); })) return {FusionRole::kNone, kNoFormula};
  const auto is_elementwise = [](const Node* step) {
    return step->has(kBoundary) || step->op == "Const" ||
           fusability(*step).role == FusionRole::kElementwise;
  };
  const auto result_dtype = [](const Node* result) { return result->inputs[0].dtype(); };
  if (!std::ranges::equal(formula->results(), node.outputs, {}, result_dtype, &Type::dtype))
    return {FusionRole::kNone, "its formula gives other dtypes than it declares"};
  return role_if(std::ranges::all_of(formula->nodes(), is_elementwise), FusionRole::kElementwise,
                 "its formula is not all elementwise");
}

Fusability as_reduction(const Node& node) {
  constexpr FusionRole kRole = FusionRole::kReduction;
  if (node.op == "Softmax")
    return role_if(contains(kFloats | kHalves, node.outputs[0].dtype), kRole, kWrongDType);
  if (!reduction_of(node.op)) return {FusionRole::kNone, kNoFormula};
  if (!has_plain_types(node)) return {FusionRole::kNone, kWrongDType};
  return role_if(node.inputs[1].constant() != nullptr, kRole, "its axes are not constant");
}

Fusability as_slice(const Node& node) {
  bool is_fixed = false;
  succeeds(
      [&] { is_fixed = Slicer::handles(node) && has_plain_types(node) && constant_indices(node); });
  return {is_fixed ? FusionRole::kSlice : FusionRole::kNone};
}

Fusability as_product(const Node& node) {
  if (node.op != "MatMul" && !is_batch_matmul(node) && !is_convolution(node))
    return {FusionRole::kNone, kNoFormula};
  if (is_convolution(node) && is_channels_first(node))
    return {FusionRole::kNone, "its channels come first"};
  const DType dtype = node.outputs[0].dtype;
  const bool is_uniform = node.inputs[0].dtype() == dtype && node.inputs[1].dtype() == dtype;
  return role_if(contains(kFloats, dtype) && is_uniform, FusionRole::kProduct,
                 "it is not float32 or float64");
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

Fusability fusability(const Node& node) {
  using enum FusionRole;
  const FusionRole role = node.def->fusion_role;
  if (role == kNone) return {kNone, node.has(Trait::kElementwise) ? kNoFormula : nullptr};
  if (node.def->composite) return as_composite(node);
  if (role == kElementwise) return as_elementwise(node);
  if (role == kReduction) return as_reduction(node);
  return role == kSlice ? as_slice(node) : as_product(node);
}

bool may_compute_input(const Node& node, int input) {
  if (node.def->composite) return true;
  if (Slicer::handles(node) || is_product(node) || find_indexing_op(node.op)) return false;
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
