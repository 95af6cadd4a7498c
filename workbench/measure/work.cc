#include "workbench/measure/work.h"

#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/error.h>

#include "graph/composite.h"
#include "ops/fusion/fused_op.h"
#include "ops/shapes/schemas.h"

namespace headrace::workbench {
namespace {

double size_if_known(const Shape& shape) {
  return static_cast<double>(std::max<std::int64_t>(shape.num_elements(), 0));
}

bool is_state_handle(const Type& type) {
  return type.is_ref || type.dtype == DType::kResource || type.dtype == DType::kVariant;
}

double bytes_moved(const Type& type) {
  if (is_state_handle(type) || type.dtype == DType::kString) return 0;
  return size_if_known(type.shape) * static_cast<double>(size_of(type.dtype));
}

bool op_mentions(const Node& node, std::string_view part) {
  return node.op.find(part) != std::string::npos;
}

/// The product of the sizes that an Einsum of two operands sums over.
double einsum_depth(const Node& node) {
  std::string equation = node.attr<std::string>("equation");
  std::erase(equation, ' ');
  const std::string first = equation.substr(0, equation.find(','));
  const std::string second = equation.substr(first.size(), equation.find('-') - first.size());
  const std::string output = equation.substr(equation.find('>'));
  const Shape& shape = node.inputs[0].shape();
  double depth = 1;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const auto is_in = [&](const std::string& term) { return term.find(first[i]) != term.npos; };
    if (first[i] == '.' || first.find(first[i]) < i || !is_in(second) || is_in(output)) continue;
    const bool follows_ellipsis = first.find('.') < i;
    depth *= static_cast<double>(
        shape[static_cast<int>(i) +
              (follows_ellipsis ? shape.rank() - static_cast<int>(first.size()) : 0)]);
  }
  return depth;
}

/// Each element of the output takes one filter's weights. The gradients take as many in all.
double convolution_multiply_adds(const Node& node) {
  const Shape& filter =
      op_mentions(node, "BackpropFilter") ? node.outputs[0].shape : node.inputs[1].shape();
  const Shape& output =
      op_mentions(node, "Backprop") ? node.inputs[2].shape() : node.outputs[0].shape;
  const double weights = op_mentions(node, "Depthwise")
                             ? static_cast<double>(filter[0] * filter[1])
                             : size_if_known(filter) / static_cast<double>(filter.back());
  return size_if_known(output) * weights;
}

/// Zero for what is no product.
double multiply_adds(const Node& node) {
  const double results = size_if_known(node.outputs[0].shape);
  const auto is_known = [](const Value& input) { return input.shape().is_fully_known(); };
  if (results == 0 || node.inputs.size() < 2 || !std::ranges::all_of(node.inputs, is_known))
    return 0;
  const Shape& a = node.inputs[0].shape();
  const Shape& b = node.inputs[1].shape();
  const auto is_any = [&](std::initializer_list<std::string_view> ops) {
    return std::ranges::any_of(ops, [&](std::string_view op) { return node.op.starts_with(op); });
  };
  if (is_any({"MatMul", "_FusedMatMul", "_IntegerMatMul"}) && b.rank() == 2)
    return results * size_if_known(b) / static_cast<double>(node.outputs[0].shape.back());
  if (is_any({"BatchMatMul"}))
    return results * static_cast<double>(a[a.rank() - (node.attr<bool>("adj_x") ? 2 : 1)]);
  if (is_any({"Conv2D", "Conv3D", "DepthwiseConv2dNative", "_FusedConv2D", "_IntegerConv2D",
              "_FusedDepthwiseConv2dNative"}))
    return convolution_multiply_adds(node);
  if (node.op == "Einsum") return results * einsum_depth(node);
  if (node.op == "_Recurrent") {
    return static_cast<double>(a[0] * a[1]) *
           (size_if_known(b) + size_if_known(node.inputs[2].shape()));
  }
  return 0;
}

void add_operations(const Node& node, Work& work) {
  if (node.outputs.empty() || node.has(kReadsOnlyShape)) return;
  if (node.outputs[0].dtype == DType::kFloat64) work.arithmetic = DType::kFloat64;
  if (const double products = multiply_adds(node); products > 0) {
    work.operations += 2 * products;
    if (node.op.starts_with("_Integer")) work.arithmetic = DType::kInt8;
  } else if (node.def->fusion_role == FusionRole::kReduction) {
    work.operations += size_if_known(node.inputs[0].shape());
  } else if (node.def->fusion_role == FusionRole::kElementwise || node.has(kElementwise)) {
    work.operations += size_if_known(node.outputs[0].shape);
  } else if (node.def->composite) {
    const std::shared_ptr<const Graph> formula = node.def->composite->formula_for(node);
    for (const Node* part : formula->nodes()) add_operations(*part, work);
  }
}

double bytes_written(const Node& node) {
  double bytes = 0;
  for (const Type& output : node.outputs) bytes += bytes_moved(output);
  return bytes;
}

double bytes_read(const Node& node, int input) {
  if (node.has(kReadsOnlyShape)) return 0;
  const bool picks = node.def->fusion_role == FusionRole::kSlice || op_mentions(node, "Gather");
  if (!picks || input > 0) return bytes_moved(node.inputs[input].type());
  const Type& table = node.inputs[0].type();
  return is_state_handle(table) ? bytes_written(node)
                                : std::min(bytes_written(node), bytes_moved(table));
}

/// What stays inside a region is never in memory.
Work work_of_region(Graph& graph, const Graph& body, const Node& fused) {
  copy_body(body, fused.inputs, [&](NodeSpec spec) -> const Node& {
    spec.name.clear();
    return graph.add(std::move(spec));
  });
  Work work{.bytes = bytes_written(fused)};
  for (const Node* node : graph.nodes()) {
    add_operations(*node, work);
    if (!node->inputs.empty() || node->outputs.empty()) continue;
    double read = 0;
    for (const Use& use : graph.uses(*node))
      read += use.input == kControlPort ? 0 : bytes_read(*use.consumer, use.input);
    work.bytes += std::min(read, bytes_written(*node));
  }
  return work;
}

bool has_countable_work(const Node& node) {
  const auto* const rule = node.def->cost_rule.target<double (*)(const Node&)>();
  if ((rule && *rule == no_cost) || node.has(kForwardsInput) || call_kind(node) != CallKind::kNone)
    return false;
  return op_mentions(node, "Gather") ||
         std::ranges::none_of(node.inputs, is_state_handle, &Value::type);
}

}  // namespace

WorkCounter::WorkCounter(const Module& module, const Node& node)
    : ops_(&module.graph.ops()), node_{.op = node.op, .def = node.def} {
  constexpr std::int64_t kMostKeptElements = 64;
  if (!has_countable_work(node)) {
    node_.def = nullptr;
    return;
  }
  node_.attrs = node.attrs;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Tensor* constant = node.inputs[i].constant();
    if (constant && constant->size() <= kMostKeptElements) constants_[i] = *constant;
  }
  if (node.op == kFusedOp)
    body_ = std::make_shared<Graph>(module.function(node.attr<FunctionRef>("f").name).body);
}

Work WorkCounter::count(std::span<const Type> inputs, std::span<const Type> outputs) const try {
  if (!node_.def || outputs.empty()) return {};
  Graph graph(*ops_);
  Node node = node_;
  node.outputs.assign(outputs.begin(), outputs.end());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Node& input =
        constants_.contains(i)
            ? graph.add({"Const", {}, {{"value", constants_.at(i)}}})
            : graph.add(
                  {"Placeholder", {}, {{"dtype", inputs[i].dtype}, {"shape", inputs[i].shape}}});
    node.inputs.push_back(input.output());
  }
  if (body_) return work_of_region(graph, *body_, node);
  Work work{.bytes = bytes_written(node)};
  for (int i = 0; i < std::ssize(node.inputs); ++i) work.bytes += bytes_read(node, i);
  add_operations(node, work);
  return work;
} catch (const Error&) {
  return {};  // a formula may refuse shapes that its kernel takes
}

}  // namespace headrace::workbench
