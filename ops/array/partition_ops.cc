#include "core/fail.h"
#include "ops/array/partitions.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape axis_first_concat_rule(const Node& node) {
  require_lenient_scalar(node.inputs[0].shape(), "the axis");
  const auto axis = constant_dims(node, 0);
  Shape shape = node.inputs[1].shape();
  if (!axis) return same_rank(shape);
  for (const Value& input : std::span(node.inputs).subspan(2))
    shape = concatenated_shape(shape, input.shape(), (*axis)[0]);
  return shape;
}

std::vector<Shape> copies_for_outputs(const Node& node, std::string_view count,
                                      const Shape& shape) {
  std::vector<Shape> shapes(node.attr<std::int64_t>(count), shape);
  return shapes;
}

std::vector<Shape> split_v_rule(const Node& node) {
  const Shape& input = node.inputs[0].shape();
  std::vector<Shape> shapes = copies_for_outputs(node, "num_split", same_rank(input));
  const auto axes = constant_dims(node, 2);
  if (!input.has_rank() || !axes) return shapes;
  if (axes->size() != 1) reject("the axis must be a single value, but has {}", axes->size());
  const int axis = normalize_axis((*axes)[0], input.rank());
  std::vector<std::int64_t> sizes(shapes.size(), kUnknownDim);
  if (const Tensor* given = node.inputs[1].constant()) {
    const Tensor wide = as_int64(*given);
    sizes = split_sizes(wide.values<std::int64_t>(), input[axis], std::ssize(shapes));
  }
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    shapes[i] = input;
    shapes[i][axis] = sizes[i];
  }
  return shapes;
}

std::vector<Shape> dynamic_partition_rule(const Node& node) {
  const Shape row = shape_after(node.inputs[0].shape(), node.inputs[1].shape(), "the data");
  return copies_for_outputs(node, "num_partitions", chained_shape({kUnknownDim}, row));
}

Shape dynamic_stitch_rule(const Node& node) {
  const std::size_t count = node.inputs.size() / 2;
  Shape row = Shape::unknown();
  std::int64_t rows = 0;
  for (std::size_t i = 0; i < count; ++i) {
    row = row.merged_with(
        shape_after(node.inputs[count + i].shape(), node.inputs[i].shape(), "the data"));
    const Tensor* indices = node.inputs[i].constant();
    rows =
        indices && rows >= 0 ? stitched_rows(rows, indices->values<std::int32_t>()) : kUnknownDim;
  }
  return chained_shape({rows}, row);
}

}  // namespace

std::vector<std::int64_t> split_sizes(std::span<const std::int64_t> given, std::int64_t dim,
                                      std::int64_t parts) {
  if (std::ssize(given) != parts) reject("there are {} sizes for {} parts", given.size(), parts);
  if (std::ranges::count(given, -1) > 1) reject("only one size can be -1");
  std::int64_t total = 0;
  for (const std::int64_t size : given) {
    if (size < -1) reject("the size {} is negative", size);
    total = dim_sum(total, std::max<std::int64_t>(size, 0));
  }
  std::vector sizes(given.begin(), given.end());
  if (dim == kUnknownDim) return sizes;
  const auto rest = std::ranges::find(sizes, -1);
  if (rest == sizes.end() ? total != dim : total > dim)
    reject("the sizes add up to {}, but the axis has {}", total, dim);
  if (rest != sizes.end()) *rest = dim - total;
  return sizes;
}

std::int64_t stitched_rows(std::int64_t rows, std::span<const std::int32_t> indices) {
  for (const std::int32_t index : indices) {
    if (index < 0) reject("index {} is negative", index);
    rows = std::max(rows, std::int64_t{index} + 1);
  }
  return rows;
}

void add_partition_ops(OpRegistry& ops) {
  ops.add(
      OpDef("Concat", "concat_dim: int32, values: N*T -> output: T").shape(axis_first_concat_rule));
  ops.add(OpDef("SplitV", "value: T, size_splits: Tlen, split_dim: int32 -> output: num_split*T")
              .shapes(split_v_rule));
  ops.add(OpDef("DynamicPartition", "data: T, partitions: int32 -> outputs: num_partitions*T")
              .shapes(dynamic_partition_rule));
  for (const char* name : {"DynamicStitch", "ParallelDynamicStitch"})
    ops.add(OpDef(name, "indices: N*int32, data: N*T -> merged: T").shape(dynamic_stitch_rule));
}

}  // namespace headrace
