#include <headrace/batching.h>

#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

/// Inputs are scalars, or else all of one shape.
Shape string_join_shape(const Node& node) {
  Shape shape = Shape::unknown();
  bool are_scalars = true;
  for (const Value& input : node.inputs) {
    if (input.shape().is_scalar()) continue;
    are_scalars = false;
    shape = shape.merged_with(input.shape());
  }
  return are_scalars ? Shape() : shape;
}

Shape substr_shape(const Node& node) {
  return broadcast_shape(node.inputs[0].shape(),
                         node.inputs[1].shape().merged_with(node.inputs[2].shape()));
}

BatchedValues batch_substr(BatchedNode& batch) {
  BatchedNode::require(batch.rank(1) == 0 && batch.rank(2) == 0);
  return batch_each_item(batch);
}

BatchedValues batch_string_join(BatchedNode& batch) {
  for (int i = 0; i < batch.count(); ++i) BatchedNode::require(batch.rank(i) == batch.rank(0));
  return batch_all_inputs(batch);
}

}  // namespace

void add_string_ops(OpRegistry& ops) {
  constexpr std::string_view kToString = "input: string -> output: string";
  ops.add(itemwise_op("StringLength", "input: string -> output: int32")
              .attr("unit", "BYTE")
              .cannot_fail_if(always));
  ops.add(itemwise_op("StringStrip", kToString).cannot_fail_if(always));
  for (const char* name : {"StringLower", "StringUpper"})
    ops.add(itemwise_op(name, kToString).attr("encoding", "").cannot_fail_if(always));
  ops.add(itemwise_op("AsString", "input: T -> output: string", kReadsBits)
              .attr("precision", -1)
              .attr("scientific", false)
              .attr("shortest", false)
              .attr("width", -1)
              .attr("fill", "")
              .cannot_fail_if(always));
  ops.add(itemwise_op("StringToHashBucketFast", "input: string -> output: int64")
              .cannot_fail_if(always));
  ops.add(OpDef("StringJoin", "inputs: N*string -> output: string")
              .attr("separator", "")
              .shape(string_join_shape)
              .batches(batch_string_join));
  ops.add(OpDef("ReduceJoin", "inputs: string, reduction_indices: int32 -> output: string")
              .attr("keep_dims", false)
              .attr("separator", "")
              .shape(reduction_shape)
              .batches(batch_along_axes));
  ops.add(OpDef("Substr", "input: string, pos: T, len: T -> output: string")
              .attr("unit", "BYTE")
              .shape(substr_shape)
              .batches(batch_substr));

  ops.add(itemwise_op("RegexFullMatch", "input: string, pattern: string -> output: bool"));
  ops.add(itemwise_op("StaticRegexFullMatch", "input: string -> output: bool"));
  ops.add(itemwise_op("RegexReplace",
                      "input: string, pattern: string, rewrite: string -> output: string")
              .attr("replace_global", true));
  ops.add(itemwise_op("StaticRegexReplace", kToString).attr("replace_global", true));
}

}  // namespace headrace
