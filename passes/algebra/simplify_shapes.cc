#include <algorithm>
#include <utility>

#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"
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

Match fold_slice_of_shape(const Node& node, Simplifier& simplifier) {
  const Value& measured = node.inputs[0].node->inputs[0];
  const Shape& shape = measured.shape();
  const auto begin = constant_dims(node, 1);
  const auto end = constant_dims(node, 2);
  const auto strides = constant_dims(node, 3);
  if (!shape.has_rank() || !begin || !end || !strides) return {};
  const auto selection = StridedSlice(node).select({shape.rank()}, *begin, *end, *strides);
  std::vector<std::int64_t> dims(selection.count[0]);
  for (std::int64_t i = 0; i < std::ssize(dims); ++i)
    dims[i] = shape[selection.first[0] + i * selection.step[0]];
  if (std::ranges::count(dims, kUnknownDim) > 0) return {};
  // An int32 Shape fails on a dimension of 2^31, also on one that the slice leaves out.
  const bool is_sure_to_fit =
      node.outputs[0].dtype == DType::kInt64 || std::ranges::all_of(shape, [](std::int64_t dim) {
        return dim >= 0 && std::in_range<int>(dim);
      });
  return known_from_shape(node, Tensor::of(selection.shape, dims),
                          is_sure_to_fit ? measured : node.inputs[0], simplifier);
}

}  // namespace

Match simplify_shapes(const Node& node, Simplifier& simplifier) {
  // A Shape of another dtype has no kernel.
  const bool gives_indices =
      node.outputs[0].dtype == DType::kInt32 || node.outputs[0].dtype == DType::kInt64;
  if (node.op == "StridedSlice" && node.inputs[0].node->op == "Shape" && gives_indices)
    return fold_slice_of_shape(node, simplifier);
  if (!is_any_of(node, {"Shape", "Size", "Rank", "ZerosLike", "OnesLike"})) return {};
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
