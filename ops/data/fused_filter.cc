#include "ops/data/fused_filter.h"

#include "core/fail.h"

namespace headrace {
namespace {

/// Later results are pure and cannot fail, so computing all of them changes nothing.
Function with_results_joined(const Function& function) {
  const Graph& source = function.body;
  Function joined{Graph(source.ops()), function.attrs};
  Graph& body = joined.body;
  std::vector<const Node*> copies(source.id_limit());
  for (const Node* node : source.nodes()) {
    NodeSpec spec = source.spec_of(*node, copies);
    if (node->op == "_Retval") spec = {"Identity", spec.inputs, {}, spec.name, spec.control_inputs};
    copies[node->id] = &body.add(std::move(spec));
  }
  Value all;
  for (const Node* result : source.results()) {
    const Value next = copies[result->id]->output();
    all = all.node ? body.add({"LogicalAnd", {all, next}}).output() : next;
  }
  body.add({"_Retval", {all}, {{"index", 0}}, body.unique_name("all")});
  return joined;
}

}  // namespace

std::vector<StageCall> predicates_of(const Node& filter) {
  auto capture = filter.inputs.begin() + 1;
  if (filter.op != kFusedFilterOp)
    return {{filter.attr<FunctionRef>("predicate"), {capture, filter.inputs.end()}}};
  const auto functions = filter.list_attr<FunctionRef>("predicates");
  const auto counts = filter.list_attr<std::int64_t>("capture_counts");
  std::vector<StageCall> predicates;
  for (std::size_t i = 0; i < std::min(functions.size(), counts.size()); ++i) {
    if (counts[i] < 0 || counts[i] > filter.inputs.end() - capture) break;
    predicates.push_back({functions[i], {capture, capture + counts[i]}});
    capture += counts[i];
  }
  if (predicates.size() != std::max(functions.size(), counts.size()) ||
      capture != filter.inputs.end()) {
    reject("capture_counts must divide the {} captures among the {} predicates",
           filter.inputs.size() - 1, functions.size());
  }
  return predicates;
}

Attrs element_attrs(const Node& dataset) {
  Attrs attrs = dataset.attrs;
  std::erase_if(attrs, [](const auto& attr) { return !attr.first.starts_with("output_"); });
  return attrs;
}

std::vector<Value> expand_fused_filter(const Node& node, Rewriter& rewriter) {
  Value dataset = node.inputs[0];
  for (auto& [name, inputs] : predicates_of(node)) {
    const Function& function = rewriter.module().function(name.name);
    if (function.body.results().size() > 1)
      name = rewriter.add_function("joined_predicate", with_results_joined(function));
    Attrs attrs = element_attrs(node);
    attrs.emplace("predicate", name);
    inputs.insert(inputs.begin(), dataset);
    dataset = rewriter.add("FilterDataset", inputs, attrs);
  }
  return {dataset};
}

}  // namespace headrace
