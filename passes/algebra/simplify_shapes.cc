#include <algorithm>

#include "passes/algebra/simplify.h"

// Ops that read only a shape. Those whose whole shape is known are left to constant folding.
namespace headrace {
namespace {

/// Stands for `node`, which learnt it from the shape of `measured`. That still runs if it may fail.
Value known_from_shape(const Node& node, const Tensor& answer, const Value& measured,
                       Simplifier& simplifier) {
  NodeSpec spec{"Const", {}, {{"value", cast(answer, node.outputs[0].dtype)}}};
  if (!simplifier.is_droppable(*measured.node)) spec.control_inputs = {measured.node};
  return simplifier.rewriter.add(std::move(spec)).output();
}

/// Whether `value` comes from `source` by a few first inputs.
bool follows_closely(Value value, const Value& source) {
  for (int step = 0; step < 16 && value != source && !value.node->inputs.empty(); ++step)
    value = value.node->inputs[0];
  return value == source;
}

/// What must still run once `values` are not computed: each Shape that may fail, and each tensor
/// that was measured, unless `kept` needs it anyway.
std::vector<const Node*> waits_for(const IndexValues& values, Simplifier& simplifier,
                                   const Value* kept = nullptr) {
  std::vector<const Node*> waits;
  for (const Node* measure : values.measures) {
    const Value& measured = measure->inputs[0];
    if (simplifier.symbolic.may_overflow(*measure)) {
      waits.push_back(measure);
    } else if (!(kept && follows_closely(*kept, measured)) &&
               !simplifier.is_droppable(*measured.node)) {
      waits.push_back(measured.node);
    }
  }
  return waits;
}

/// Arithmetic on a shape that uses only its known sizes.
Match fold_known_sizes(const Node& node, Simplifier& simplifier) {
  const auto& values = simplifier.symbolic.values_of(node.output());
  if (!values || !values->is_closed || values->measures.empty()) return {};
  std::vector<std::int64_t> numbers;
  for (const auto& entry : values->entries) {
    if (!entry || !entry->is_number()) return {};
    numbers.push_back(entry->factor);
  }
  const Tensor answer = cast(Tensor::of(node.outputs[0].shape, numbers), node.outputs[0].dtype);
  return simplifier.rewriter
      .add({"Const", {}, {{"value", answer}}, {}, waits_for(*values, simplifier)})
      .output();
}

/// A Reshape to computed sizes, of which at most one is open, can work that one out by itself.
Match state_sizes(const Node& node, Simplifier& simplifier) {
  const Value& x = node.inputs[0];
  const auto& values = simplifier.symbolic.values_of(node.inputs[1]);
  if (!values || !values->is_closed || values->measures.empty() || !x.shape().has_rank() ||
      node.inputs[1].shape().rank() != 1)
    return {};
  SymbolicShape sizes;
  std::vector<std::int64_t> numbers;
  for (const auto& entry : simplifier.symbolic.reshaped(x, *values)) {
    if (!entry || entry->factor <= 0) return {};
    sizes.push_back(*entry);
    numbers.push_back(entry->is_number() ? entry->factor : -1);
  }
  const SymbolicShape& given = simplifier.symbolic.shape_of(x);
  const std::vector<const Node*> waits = waits_for(*values, simplifier, &x);
  Rewriter& rewriter = simplifier.rewriter;
  if (sizes == given)
    return waits.empty() ? x : rewriter.add({"Identity", {x}, {}, {}, waits}).output();
  if (std::ranges::count(numbers, -1) > 1) return {};
  if (!product_of(sizes) || product_of(sizes) != product_of(given))
    return Decline{"it checks a size that is not known to fit"};
  return rewriter.add({"Reshape", {x, rewriter.constant(Tensor::of(numbers))}, {}, {}, waits})
      .output();
}

}  // namespace

Match skip_computed_reshape(const Node& node, Simplifier& simplifier) {
  const Node& first = *node.inputs[0].node;
  const Value& source = first.inputs[0];
  Match may_fail = Decline{"the first reshape may fail"};
  if (first.op != "Reshape" || !source.shape().has_rank() || source.type().is_ref) return may_fail;
  SymbolicShapes& symbolic = simplifier.symbolic;
  // With no -1 in them, both go by the number of elements alone.
  const auto stated_size = [&](const Node& reshape) -> std::optional<SymbolicSize> {
    const auto& values = symbolic.values_of(reshape.inputs[1]);
    if (!values || reshape.inputs[1].shape().rank() != 1) return {};
    SymbolicShape sizes;
    for (const auto& entry : values->entries) {
      if (!entry || entry->factor < 0) return {};
      sizes.push_back(*entry);
    }
    return product_of(sizes);
  };
  const std::optional<SymbolicSize> size = stated_size(first);
  if (!size || size != product_of(symbolic.shape_of(source)) || !stated_size(node)) return may_fail;
  const IndexValues& dropped = symbolic.values_of(first.inputs[1]).value();
  if (!dropped.is_closed) return may_fail;
  return simplifier.rewriter
      .add({"Reshape", {source, node.inputs[1]}, {}, {}, waits_for(dropped, simplifier, &source)})
      .output();
}

Match simplify_shapes(const Node& node, Simplifier& simplifier) {
  // A Shape of another dtype has no kernel.
  const bool gives_indices =
      node.outputs[0].dtype == DType::kInt32 || node.outputs[0].dtype == DType::kInt64;
  if (node.op == "Reshape" && !node.inputs[1].constant()) return state_sizes(node, simplifier);
  if (!is_any_of(node, {"Shape", "Size", "Rank", "ZerosLike", "OnesLike"}))
    return gives_indices && simplifier.has_measures ? fold_known_sizes(node, simplifier) : Match();
  const Value& x = node.inputs[0];
  const Value source = simplifier.shape_source(x);
  if (node.op == "Rank" && x.shape().has_rank())
    return known_from_shape(node, Tensor::scalar(x.shape().rank()), source, simplifier);
  if (node.op == "Size" && gives_indices && std::ranges::count(x.shape(), 0) > 0)
    return known_from_shape(node, Tensor::scalar(0), source, simplifier);

  // Reading an intermediate's shape would keep fusion from doing without the intermediate.
  if (source == x || (node.op.ends_with("Like") && source.dtype() != x.dtype())) return {};
  Attrs attrs = node.attrs;
  attrs.erase("T");
  return simplifier.rewriter.add(node.op, {source}, attrs);
}

}  // namespace headrace
