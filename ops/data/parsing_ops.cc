#include <headrace/batching.h>

#include "core/fail.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {

void add_example_ops(OpRegistry& ops);

namespace {

std::size_t list_size(const Node& node, std::string_view name) {
  return node.attrs.contains(name) ? node.attr<Attr::List>(name).size() : 0;
}

Shape padded_raw_shape(const Node& node) {
  const Tensor* length = node.inputs[1].constant();
  const auto size = static_cast<std::int64_t>(size_of(node.attr<DType>("out_type")));
  const bool is_known = length && size > 0 && length->item<std::int32_t>() > 0;
  return chained_shape(node.inputs[0].shape(),
                       {is_known ? length->item<std::int32_t>() / size : kUnknownDim});
}

/// For an op that spends `ns` on each output for each string of its first input.
auto cost_per_value(double ns) {
  return [ns](const Node& node) {
    return ns * static_cast<double>(node.inputs[0].shape().num_elements()) *
           static_cast<double>(node.outputs.size());
  };
}

/// Like that of DecodeRaw, the rule fails on a block whose results differ in shape.
BatchedValues batch_parse_tensor(BatchedNode& batch) {
  BatchedNode::require(batch.rank(0) == 0);
  return {{batch.add("_ParseTensors", batch.operands, batch.attrs), true}};
}

}  // namespace

void add_parsing_ops(OpRegistry& ops) {
  add_example_ops(ops);
  ops.add(
      OpDef("ParseTensor", "serialized: string -> output: out_type").batches(batch_parse_tensor));
  ops.add(OpDef("_ParseTensors", "serialized: string -> output: out_type"));
  ops.add(OpDef("SerializeTensor", "tensor: T -> serialized: string").shape(scalar_shape));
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
                return chained_shape(node.inputs[0].shape(), {kUnknownDim});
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
