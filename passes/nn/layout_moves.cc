#include "passes/nn/layout_moves.h"

#include <algorithm>

#include <headrace/matching.h>
#include <headrace/shape_rules.h>

namespace headrace {
namespace {

std::int64_t mask_of(const Node& slice, const char* name) { return slice.attr<std::int64_t>(name); }

bool is_plain_slice(const Node& node) {
  const auto has_fixed_length = [&](const Value& indices) {
    return indices.constant() && indices.shape() == node.inputs[1].shape() &&
           indices.shape().rank() == 1;
  };
  return (mask_of(node, "ellipsis_mask") | mask_of(node, "new_axis_mask") |
          mask_of(node, "shrink_axis_mask")) == 0 &&
         std::ranges::all_of(std::span(node.inputs).subspan(1), has_fixed_length);
}

bool is_fixed_axis(const Value& axis) { return axis.constant() && axis.shape().is_scalar(); }

/// `values` has a row of `width` numbers for each of the first axes, and `filler` stands for the
/// rest.
Value rows_by_source_axis(Rewriter& rewriter, const Tensor& values, const Dims& permutation,
                          int width, std::int64_t filler) {
  const Tensor wide = cast(values, DType::kInt64);
  std::vector<std::int64_t> moved(static_cast<std::size_t>(width) * permutation.size(), filler);
  if (wide.size() > std::ssize(moved)) refuse("it lists more axes than its input has");
  for (std::int64_t i = 0; i < wide.size(); ++i)
    moved[permutation[i / width] * width + i % width] = wide.values<std::int64_t>()[i];
  const Shape shape = width == 1 ? Shape{permutation.size()} : Shape{permutation.size(), width};
  return rewriter.constant(cast(Tensor::of(shape, moved), values.dtype()));
}

void adapt_slice(Rewriter& rewriter, const Node& node, const Dims& permutation, NodeSpec& spec) {
  for (const int input : {1, 2, 3})
    spec.inputs[input] =
        rows_by_source_axis(rewriter, *node.inputs[input].constant(), permutation, 1, input == 3);
  for (const char* name : {"begin_mask", "end_mask"}) {
    std::uint64_t mask = 0;
    for (int axis = 0; axis < permutation.size(); ++axis) {
      if (axis >= node.inputs[1].shape()[0] || (mask_of(node, name) >> axis & 1) != 0)
        mask |= std::uint64_t{1} << permutation[axis];
    }
    spec.attrs.insert_or_assign(name, mask);
  }
}

}  // namespace

LaidOutInputs laid_out_inputs(const Node& node) {
  if (node.has(kStateful) || node.inputs.empty()) return {};
  const int count = static_cast<int>(node.inputs.size());
  if (node.has(kElementwise)) return {0, count};
  const auto first_if = [](bool condition) { return LaidOutInputs{0, int{condition}}; };
  if (node.op == "ConcatV2") return {0, is_fixed_axis(node.inputs.back()) ? count - 1 : 0};
  if (node.op == "Split") return {1, int{is_fixed_axis(node.inputs[0])}};
  if (node.op == "SplitV") return first_if(is_fixed_axis(node.inputs[2]));
  if (node.op == "StridedSlice") return first_if(is_plain_slice(node));
  if (node.op == "GatherV2")
    return first_if(is_fixed_axis(node.inputs[2]) && node.inputs[1].shape().rank() == 1 &&
                    node.attr<std::int64_t>("batch_dims") == 0);
  if (is_any_of(node, {"Pad", "PadV2", "MirrorPad"}))
    return first_if(node.inputs[1].constant() &&
                    node.inputs[1].shape() == Shape{node.inputs[0].shape().rank(), 2});
  if (is_any_of(node, {"_Quantize", "_Dequantize"}))
    return first_if(node.attr<std::int64_t>("block_size") == 0);
  return first_if(node.op == "_Resize" ||
                  (node.op == "EnsureShape" && node.attr<Shape>("shape").has_rank()));
}

void adapt_to_layout(Rewriter& rewriter, const Node& node, const Dims& permutation,
                     NodeSpec& spec) {
  const auto source_axis = [&](std::int64_t axis) {
    return permutation[normalize_axis(axis, permutation.size())];
  };
  if (is_any_of(node, {"ConcatV2", "Split", "SplitV", "GatherV2"})) {
    const int input = node.op == "Split" ? 0 : static_cast<int>(node.inputs.size()) - 1;
    const std::int64_t axis = source_axis(constant_dims(node, input).value()[0]);
    spec.inputs[input] = rewriter.constant(cast(Tensor::scalar(axis), node.inputs[input].dtype()));
  } else if (node.op == "StridedSlice") {
    adapt_slice(rewriter, node, permutation, spec);
  } else if (is_any_of(node, {"Pad", "PadV2", "MirrorPad"})) {
    spec.inputs[1] = rows_by_source_axis(rewriter, *node.inputs[1].constant(), permutation, 2, 0);
  } else if (is_any_of(node, {"_Quantize", "_Dequantize"})) {
    spec.attrs.insert_or_assign("axis", source_axis(node.attr<std::int64_t>("axis")));
  } else if (node.op == "_Resize") {
    std::vector<std::int64_t> axes = node.list_attr<std::int64_t>("axes");
    std::ranges::transform(axes, axes.begin(), source_axis);
    if (axes.empty()) axes.assign(permutation.begin(), permutation.end());
    spec.attrs.insert_or_assign("axes", axes);
  } else if (node.op == "EnsureShape") {
    Shape shape = Shape::of_rank(permutation.size());
    for (int axis = 0; axis < shape.rank(); ++axis)
      shape[permutation[axis]] = node.outputs[0].shape[axis];
    spec.attrs.insert_or_assign("shape", shape);
  }
}

}  // namespace headrace
