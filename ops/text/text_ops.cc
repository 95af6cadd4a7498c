#include <headrace/batching.h>

#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {

void add_table_ops(OpRegistry& ops);

namespace {

/// The records of a table have equally many fields, so their tokens make a matrix, and the other
/// results are those of the first record. If they do not, the Reshape fails the block.
BatchedValues batch_fields(BatchedNode& batch) {
  batch.require_only_block(0);
  const Tensor* separator = batch.node.inputs[1].constant();
  BatchedNode::require(batch.shape(0) == Shape{1} && separator != nullptr);
  const auto& text = separator->item<std::string>();
  BatchedNode::require(!text.empty() && text != " ");  // the words of lines differ in number
  const auto list = [&](int number) { return batch.constant(Tensor::of<int>({number})); };
  const auto split = [&](Value texts) {
    return batch.add(batch.node.op.c_str(), {texts, batch.operands[1]}, batch.attrs).node;
  };
  const Value records = batch.add("Reshape", {batch.operands[0], list(-1)});
  const Node* all = split(records);
  const Node* first = split(batch.add("Slice", {records, list(0), list(1)}));
  const Value fields = batch.add("Reshape", {all->output(1), all->output(2)});
  return {{first->output(0), false}, {fields, true}, {first->output(2), false}};
}

OpDef splitting_op(const char* name, const std::string& separator) {
  const std::string outputs = "indices: int64, values: string, shape: int64";
  return OpDef(name, "input: string, " + separator + ": string -> " + outputs)
      .batches(batch_fields)
      .shapes([](const Node& node) {
        require_rank(node.inputs[0].shape(), 1, "the input");
        require_rank(node.inputs[1].shape(), 0, "the separator");
        return std::vector<Shape>{{kUnknownDim, 2}, {kUnknownDim}, {2}};
      });
}

std::vector<Shape> ngram_shapes(const Node& node) {
  require_rank(node.inputs[0].shape(), 1, "the data");
  return {Shape::of_rank(1), node.inputs[1].shape().merged_with(Shape::of_rank(1))};
}

OpDef with_error_policy(OpDef def) {
  return def.attr("errors", "replace").attr("replacement_char", 0xFFFD);
}

OpDef decoding_op(const char* name, const std::string& more_outputs) {
  return with_error_policy(
             OpDef(name, "input: string -> row_splits: Tsplits, char_values: int32" + more_outputs))
      .attr("replace_control_characters", false)
      .attr("Tsplits", DType::kInt64)
      .shapes([](const Node& node) {
        std::vector<Shape> shapes(node.def->outputs.size(), Shape::of_rank(1));
        shapes[0] = {dim_sum(node.inputs[0].shape().num_elements(), 1)};
        return shapes;
      });
}

Shape encoded_text_shape(const Node& node) {
  require_rank(node.inputs[0].shape(), 1, "the code points");
  const std::int64_t splits = node.inputs[1].shape().merged_with(Shape::of_rank(1))[0];
  return {splits < 1 ? kUnknownDim : splits - 1};
}

Shape joined_segments_shape(const Node& node) {
  const Shape& ids = node.inputs[1].shape();
  if (!ids.has_rank()) return Shape::unknown();
  const Tensor* given = node.inputs[2].constant();
  const std::int64_t count = given ? scalar_index(*given, "num_segments") : kUnknownDim;
  return chained_shape({std::max(count, kUnknownDim)},
                       shape_after(node.inputs[0].shape(), ids, "the inputs"));
}

Shape fingerprints_shape(const Node& node) {
  const Shape& data = node.inputs[0].shape();
  require_least_rank(data, 1, "the data");
  return {data.has_rank() ? data[0] : kUnknownDim, 8};
}

void add_token_ops(OpRegistry& ops) {
  ops.add(splitting_op("StringSplit", "delimiter").attr("skip_empty", true));
  ops.add(splitting_op("StringSplitV2", "sep").attr("maxsplit", -1));
  ops.add(OpDef("StringNGrams",
                "data: string, data_splits: Tsplits -> ngrams: string, ngrams_splits: Tsplits")
              .shapes(ngram_shapes));
  ops.add(
      OpDef("UnsortedSegmentJoin",
            "inputs: string, segment_ids: Tindices, num_segments: Tnumsegments -> output: string")
          .attr("separator", "")
          .shape(joined_segments_shape));
}

void add_unicode_ops(OpRegistry& ops) {
  ops.add(decoding_op("UnicodeDecode", ""));
  ops.add(decoding_op("UnicodeDecodeWithOffsets", ", char_to_byte_starts: int64"));
  ops.add(with_error_policy(OpDef("UnicodeEncode",
                                  "input_values: int32, input_splits: Tsplits -> output: string"))
              .shape(encoded_text_shape));
  ops.add(with_error_policy(itemwise_op("UnicodeTranscode", "input: string -> output: string"))
              .attr("replace_control_characters", false));
  ops.add(itemwise_op("UnicodeScript", "input: int32 -> output: int32").cannot_fail_if(always));
}

void add_bucket_ops(OpRegistry& ops) {
  ops.add(itemwise_op("Bucketize", "input: T -> output: int32").cannot_fail_if(always));
  ops.add(itemwise_op("StringToHashBucket", "string_tensor: string -> output: int64")
              .cannot_fail_if(always));
  ops.add(itemwise_op("StringToHashBucketStrong", "input: string -> output: int64")
              .cannot_fail_if(always));
  ops.add(OpDef("Fingerprint", "data: T, method: string -> fingerprint: uint8", kReadsBits)
              .shape(fingerprints_shape));
}

void add_printing_ops(OpRegistry& ops) {
  ops.add(OpDef("StringFormat", "inputs: *T -> output: string", kReadsBits)
              .attr("template", "%s")
              .attr("placeholder", "%s")
              .attr("summarize", 3)
              .shape(scalar_shape));
  ops.add(OpDef("PrintV2", "input: string ->", kStateful)
              .attr("output_stream", "stderr")
              .attr("end", "\n"));
  ops.add(OpDef("Print", "input: T, data: *U -> output: T", kStateful)
              .attr("message", "")
              .attr("first_n", -1)
              .attr("summarize", 3)
              .shape(first_input_shape));
}

}  // namespace

void add_text_ops(OpRegistry& ops) {
  add_token_ops(ops);
  add_unicode_ops(ops);
  add_bucket_ops(ops);
  add_printing_ops(ops);
  add_table_ops(ops);
  ops.add(itemwise_op("EncodeBase64", "input: string -> output: string")
              .attr("pad", false)
              .cannot_fail_if(always));
  ops.add(itemwise_op("DecodeBase64", "input: string -> output: string"));
}

}  // namespace headrace
