#include <headrace/batching.h>

#include "core/fail.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape followed_by(Shape outer, const Shape& inner) {
  if (!outer.has_rank() || !inner.has_rank()) return Shape::unknown();
  for (const std::int64_t dim : inner) outer.push_back(dim);
  return outer;
}

std::size_t list_size(const Node& node, std::string_view name) {
  return node.attrs.contains(name) ? node.attr<Attr::List>(name).size() : 0;
}

/// Sparse outputs come before the dense ones, and ragged ones after.
std::vector<Shape> example_shapes(const Node& node) {
  std::vector<Shape> shapes(3 * list_size(node, "sparse_types"), Shape::unknown());
  for (const Shape& shape : node.list_attr<Shape>("dense_shapes")) {
    if (std::ranges::any_of(shape, [](std::int64_t dim) { return dim < kUnknownDim; }))
      reject("shape {} has a negative dimension", to_string(shape));
    shapes.push_back(followed_by(node.inputs[0].shape(), shape));
  }
  shapes.insert(shapes.end(),
                list_size(node, "ragged_value_types") + list_size(node, "ragged_split_types"),
                Shape::unknown());
  return shapes;
}

Shape padded_raw_shape(const Node& node) {
  const Tensor* length = node.inputs[1].constant();
  const auto size = static_cast<std::int64_t>(size_of(node.attr<DType>("out_type")));
  const bool is_known = length && size > 0 && length->item<std::int32_t>() > 0;
  return followed_by(node.inputs[0].shape(),
                     {is_known ? length->item<std::int32_t>() / size : kUnknownDim});
}

/// For an op that spends `ns` on each output for each string of its first input.
auto cost_per_value(double ns) {
  return [ns](const Node& node) {
    return ns * static_cast<double>(node.inputs[0].shape().num_elements()) *
           static_cast<double>(node.outputs.size());
  };
}

/// A feature of variable length is padded to the longest of those that are parsed together.
BatchedValues batch_parse(BatchedNode& batch) {
  for (const Type& output : batch.node.outputs) BatchedNode::require(output.shape.is_fully_known());
  return batch_each_item(batch);
}

OpDef example_parser(std::string name, const std::string& inputs, const std::string& sparse_count,
                     const std::string& further_outputs = "") {
  return OpDef(std::move(name),
               fmt::format("serialized: string, {0} dense_defaults: *Tdense -> "
                           "sparse_indices: {1}*int64, sparse_values: *sparse_types, "
                           "sparse_shapes: {1}*int64, dense_values: *Tdense {2}",
                           inputs, sparse_count, further_outputs))
      .attr(sparse_count, 0)
      .attr("sparse_types", Attr::List())
      .shapes(example_shapes)
      .cost(cost_per_value(30))
      .batches(batch_parse);
}

}  // namespace

void add_parsing_ops(OpRegistry& ops) {
  ops.add(example_parser("ParseExample",
                         "names: string, sparse_keys: Nsparse*string, dense_keys: Ndense*string,",
                         "Nsparse")
              .attr("Ndense", 0));
  ops.add(
      example_parser("ParseExampleV2",
                     "names: string, sparse_keys: string, dense_keys: string, ragged_keys: string,",
                     "num_sparse",
                     ", ragged_values: *ragged_value_types, ragged_row_splits: *ragged_split_types")
          .attr("ragged_value_types", Attr::List())
          .attr("ragged_split_types", Attr::List()));
  ops.add(example_parser("ParseSingleExample", "", "num_sparse").attr("sparse_keys", Attr::List()));
  ops.add(OpDef("DecodeCSV", "records: string, record_defaults: *OUT_TYPE -> output: *OUT_TYPE")
              .attr("field_delim", ",")
              .attr("use_quote_delim", true)
              .attr("na_value", "")
              .attr("select_cols", Attr::List())
              .shapes([](const Node& node) {
                return std::vector(list_size(node, "OUT_TYPE"), node.inputs[0].shape());
              })
              .cost(cost_per_value(25))
              .batches(batch_each_item));
  ops.add(OpDef("DecodeRaw", "bytes: string -> output: out_type")
              .attr("little_endian", true)
              .shape([](const Node& node) {
                return followed_by(node.inputs[0].shape(), {kUnknownDim});
              })
              .batches(batch_each_item));
  ops.add(OpDef("DecodePaddedRaw", "input_bytes: string, fixed_length: int32 -> output: out_type")
              .attr("little_endian", true)
              .shape(padded_raw_shape)
              .batches(batch_each_item));
  ops.add(OpDef("StringToNumber", "string_tensor: string -> output: out_type")
              .attr("out_type", DType::kFloat32)
              .shape(first_input_shape)
              .cost(cost_per_value(20))
              .batches(batch_each_item));
}

}  // namespace headrace
