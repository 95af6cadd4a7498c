#include "ops/array/array_batch_rules.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"
#include "ops/shapes/slices.h"

namespace headrace {
namespace {

/// All that is known where a shape comes from an input that is not constant.
Shape rank_from_length(const Value& dims) {
  const std::int64_t length = dims.shape().num_elements();
  return length < 0 ? Shape::unknown() : Shape::of_rank(length);
}

Shape shape_of_shape(const Node& node) {
  const Shape& input = node.inputs[0].shape();
  return {input.has_rank() ? input.rank() : kUnknownDim};
}

Shape reshape(const Node& node) {
  const auto dims = constant_dims(node, 1);
  return dims ? reshaped_shape(node.inputs[0].shape(), *dims)
              : computed_shape(node.inputs[1], node.inputs.data());
}

Shape fill(const Node& node) {
  require_lenient_scalar(node.inputs[1].shape(), "the value");
  return listed_shape(node, 0);
}

Shape expand_dims(const Node& node) {
  const auto axis = constant_dims(node, 1);
  return axis ? expanded_shape(node.inputs[0].shape(), *axis) : Shape::unknown();
}

Shape squeeze(const Node& node) {
  return squeezed_shape(node.inputs[0].shape(), node.list_attr<std::int64_t>("squeeze_dims"));
}

Shape transpose(const Node& node) {
  const auto permutation = constant_dims(node, 1);
  return permutation ? transposed_shape(node.inputs[0].shape(), *permutation)
                     : rank_from_length(node.inputs[1]);
}

Shape pack(const Node& node) {
  Shape element = Shape::unknown();
  for (const Value& input : node.inputs) element = element.merged_with(input.shape());
  return stacked_shape(element, std::ssize(node.inputs), node.attr<std::int64_t>("axis"));
}

Shape concat(const Node& node) {
  const int count = static_cast<int>(node.inputs.size()) - 1;
  require_lenient_scalar(node.inputs[count].shape(), "the axis");
  const auto axis = constant_dims(node, count);
  if (!axis) return Shape::unknown();
  Shape result = node.inputs[0].shape();
  for (int i = 1; i < count; ++i) {
    result = concatenated_shape(result, node.inputs[i].shape(), (*axis)[0]);
  }
  return result;
}

std::vector<Shape> slices(const Node& node) {
  const Slicer slicer(node);
  const Shape& input = node.inputs[Slicer::data_input(node)].shape();
  const bool keeps_rank = input.has_rank() && node.op != "StridedSlice";
  std::vector<Shape> shapes(Slicer::output_count(node),
                            keeps_rank ? Shape::of_rank(input.rank()) : Shape::unknown());
  const auto indices = constant_indices(node);
  if (input.has_rank() && indices) std::ranges::fill(shapes, slicer.view(input, *indices, 0).shape);
  if (input.has_rank() && !indices && node.op == "StridedSlice")
    shapes[0] = StridedSlice(node).rough_shape(input, node.inputs[1].shape().num_elements(),
                                               constant_dims(node, 3));
  return shapes;
}

Shape range(const Node& node) {
  for (const Value& bound : node.inputs) require_lenient_scalar(bound.shape(), "a bound");
  if (!std::ranges::all_of(node.inputs, &Value::constant)) return Shape::of_rank(1);
  return {range_length(*node.inputs[0].constant(), *node.inputs[1].constant(),
                       *node.inputs[2].constant())};
}

}  // namespace

void add_array_ops(OpRegistry& ops) {
  ops.add(OpDef("Shape", "input: T -> output: out_type", kReadsOnlyShape)
              .attr("out_type", DType::kInt32)
              .shape(shape_of_shape)
              .cost(no_cost)
              .batches(batch_shape));
  ops.add(OpDef("Size", "input: T -> output: out_type", kReadsOnlyShape)
              .attr("out_type", DType::kInt32)
              .shape(scalar_shape)
              .cost(no_cost));
  ops.add(OpDef("Rank", "input: T -> output: int32", kReadsOnlyShape)
              .shape(scalar_shape)
              .cost(no_cost));
  ops.add(OpDef("Reshape", "tensor: T, shape: Tshape -> output: T")
              .shape(reshape)
              .cost(no_cost)
              .batches(batch_reshape));
  ops.add(OpDef("ExpandDims", "input: T, dim: Tdim -> output: T")
              .shape(expand_dims)
              .cost(no_cost)
              .batches(batch_expand_dims));
  ops.add(OpDef("Squeeze", "input: T -> output: T")
              .attr("squeeze_dims", Attr::List())
              .shape(squeeze)
              .cost(no_cost)
              .batches(batch_squeeze));
  ops.add(OpDef("Fill", "dims: index_type, value: T -> output: T").shape(fill));
  for (const char* name : {"ZerosLike", "OnesLike"}) {
    ops.add(OpDef(name, "x: T -> y: T", kReadsOnlyShape)
                .shape(first_input_shape)
                .fuses_as(FusionRole::kElementwise)
                .batches(batch_each_item));
  }
  ops.add(
      OpDef("Transpose", "x: T, perm: Tperm -> y: T").shape(transpose).batches(batch_transpose));
  ops.add(
      OpDef("Pack", "values: N*T -> output: T").attr("axis", 0).shape(pack).batches(batch_pack));
  ops.add(OpDef("ConcatV2", "values: N*T, axis: Tidx -> output: T")
              .shape(concat)
              .batches(batch_concat));
  ops.add(with_slice_masks(OpDef("StridedSlice",
                                 "input: T, begin: Index, end: Index, strides: Index -> output: T"))
              .shapes(slices)
              .fuses_as(FusionRole::kSlice)
              .batches(batch_strided_slice));
  ops.add(OpDef("Slice", "input: T, begin: Index, size: Index -> output: T")
              .shapes(slices)
              .fuses_as(FusionRole::kSlice)
              .batches(batch_slice));
  ops.add(OpDef("Range", "start: Tidx, limit: Tidx, delta: Tidx -> output: Tidx").shape(range));
  ops.add(OpDef("Unpack", "value: T -> output: num*T")
              .attr("axis", 0)
              .shapes(slices)
              .fuses_as(FusionRole::kSlice)
              .batches(batch_unpack));
  ops.add(OpDef("Split", "split_dim: int32, value: T -> output: num_split*T")
              .shapes(slices)
              .fuses_as(FusionRole::kSlice)
              .batches(batch_split));
}

}  // namespace headrace
