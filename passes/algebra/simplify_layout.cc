#include <algorithm>

#include <headrace/matching.h>
#include <headrace/shape_rules.h>

#include "passes/algebra/simplify.h"
#include "passes/support/op_details.h"

// Reshapes, transposes, slices and joins that move nothing, or could move it in one step.
namespace headrace {
namespace {

Value index_constant(Rewriter& rewriter, const Dims& dims, DType dtype) {
  return rewriter.constant(cast(Tensor::of(std::vector(dims.begin(), dims.end())), dtype));
}

/// Whether a Reshape to these dimensions is sure to give the shape itself.
bool spells_out(const Dims& dims, const Shape& shape) {
  if (shape.is_fully_known()) return reshaped_shape(shape, dims) == shape;
  return shape.has_rank() && dims == shape && std::ranges::count(dims, kUnknownDim) == 1 &&
         std::ranges::count(dims, 0) == 0;
}

bool always_reshapes(const Shape& input, const Dims& dims) {
  // Any size that the unknown dimensions allow is a multiple of this one's.
  Shape least = input;
  std::ranges::replace(least, kUnknownDim, 1);
  if (!succeeds([&] { reshaped_shape(Shape(Dims(least)), dims); })) return false;
  return input.is_fully_known() ||
         (std::ranges::count(dims, -1) == 1 && std::ranges::count(dims, 0) == 0);
}

/// For a Reshape, an ExpandDims or a Squeeze.
bool always_succeeds(const Node& node) {
  const Shape& input = node.inputs[0].shape();
  if (node.op == "Squeeze") {
    const auto axes = node.list_attr<std::int64_t>("squeeze_dims");
    return std::ranges::all_of(axes, [&](std::int64_t axis) {
      return input.has_rank() && input[normalize_axis(axis, input.rank())] == 1;
    });
  }
  const auto dims = constant_dims(node, 1);
  if (!dims) return false;
  if (node.op == "Reshape") return always_reshapes(input, *dims);
  return input.has_rank() && succeeds([&] { expanded_shape(input, *dims); });
}

Match simplify_reshape(const Node& node, Simplifier& simplifier) {
  const Value& x = node.inputs[0];
  const Node& shape = *node.inputs[1].node;
  const auto dims = constant_dims(node, 1);
  if (dims && spells_out(*dims, x.shape())) return x;
  if (shape.op == "Shape" && simplifier.shape_source(shape.inputs[0]) == simplifier.shape_source(x))
    return x;

  if (!is_any_of(*x.node, {"Reshape", "ExpandDims", "Squeeze"})) return {};
  if (!always_succeeds(*x.node)) return skip_computed_reshape(node, simplifier);
  // Beside a 0, what a -1 stands for depends on the input's dimensions, and not only on its size.
  const bool goes_by_size =
      dims && (std::ranges::count(*dims, 0) == 0 || std::ranges::count(*dims, -1) == 0);
  if (!goes_by_size && x.shape().num_elements() <= 0)
    return Decline{"the result may depend on the dimensions of an empty input"};
  const Value& source = x.node->inputs[0];
  if (dims && spells_out(*dims, source.shape())) return source;
  return simplifier.rewriter.add("Reshape", {source, node.inputs[1]});
}

Match simplify_squeeze(const Node& node) {
  const Value& x = node.inputs[0];
  const auto axes = node.list_attr<std::int64_t>("squeeze_dims");
  if (x.shape().is_fully_known() && squeezed_shape(x.shape(), axes) == x.shape()) return x;
  if (x.node->op != "ExpandDims" || axes.size() != 1 || !always_succeeds(*x.node)) return {};
  const Value& source = x.node->inputs[0];
  const int rank = source.shape().rank() + 1;
  const std::int64_t added = constant_dims(*x.node, 1).value()[0];
  if (normalize_axis(added, rank) == normalize_axis(axes[0], rank)) return source;
  return {};
}

Match simplify_expand_dims(const Node& node) {
  const Node& squeeze = *node.inputs[0].node;
  const auto axis = constant_dims(node, 1);
  if (squeeze.op != "Squeeze" || !axis || axis->size() != 1 || !always_succeeds(squeeze)) return {};
  const auto squeezed = squeeze.list_attr<std::int64_t>("squeeze_dims");
  const int rank = squeeze.inputs[0].shape().rank();
  if (squeezed.size() == 1 && normalize_axis(squeezed[0], rank) == normalize_axis((*axis)[0], rank))
    return squeeze.inputs[0];
  return {};
}

/// Whether only axes of length 1 change places with others.
bool keeps_element_order(const Shape& input, const Dims& permutation) {
  std::vector<std::int64_t> long_axes;
  std::ranges::copy_if(permutation, std::back_inserter(long_axes),
                       [&](std::int64_t axis) { return input[axis] != 1; });
  return std::ranges::is_sorted(long_axes);
}

Match simplify_transpose(const Node& node, Rewriter& rewriter) {
  auto permutation = fixed_permutation(node);
  if (!permutation) return {};
  Value x = node.inputs[0];
  if (const auto first = fixed_permutation(*x.node)) {
    require_rank(Shape::of_rank(first->size()), permutation->size(), "the input");
    for (std::int64_t& axis : *permutation) axis = (*first)[axis];
    x = x.node->inputs[0];
  }
  if (x.shape().has_rank()) {
    if (std::ranges::is_sorted(*permutation)) return x;
    const Shape result = transposed_shape(x.shape(), *permutation);
    if (keeps_element_order(x.shape(), *permutation) && spells_out(result, result))
      return rewriter.add("Reshape", {x, index_constant(rewriter, result, DType::kInt64)});
  }
  if (x != node.inputs[0])
    return rewriter.add("Transpose",
                        {x, index_constant(rewriter, *permutation, node.inputs[1].dtype())});
  if (std::ranges::is_sorted(*permutation)) return Decline{"it checks a rank that is unknown"};
  return {};
}

Match simplify_single_concat(const Node& node) {
  const Value& x = node.inputs[0];
  const auto axis = constant_dims(node, 1);
  if (!axis || !x.shape().has_rank()) return Decline{"its axis may be out of range"};
  require_lenient_scalar(node.inputs[1].shape(), "the axis");
  normalize_axis((*axis)[0], x.shape().rank());
  return x;
}

}  // namespace

Match simplify_layout(const Node& node, Simplifier& simplifier) {
  if (node.op == "Reshape") return simplify_reshape(node, simplifier);
  if (node.op == "Squeeze") return simplify_squeeze(node);
  if (node.op == "ExpandDims") return simplify_expand_dims(node);
  if (node.op == "Transpose") return simplify_transpose(node, simplifier.rewriter);
  if (node.op == "ConcatV2" && node.inputs.size() == 2) return simplify_single_concat(node);
  if (node.op == "StridedSlice" && selects_everything(node)) return node.inputs[0];
  if (node.op == "EnsureShape" && !node.may_fail()) return node.inputs[0];
  return {};
}

}  // namespace headrace
