#include <algorithm>

#include <headrace/batching.h>
#include <headrace/stages.h>

#include "core/elements.h"
#include "core/fail.h"
#include "ops/shapes/array_shapes.h"

namespace headrace {

BatchedValues as_blocks(const Node& node) {
  BatchedValues blocks;
  blocks.reserve(node.outputs.size());
  for (int port = 0; port < std::ssize(node.outputs); ++port)
    blocks.push_back({{&node, port}, true});
  return blocks;
}

Value BlockWriter::block_of(const BatchedValue& batched) const {
  return batched.is_block ? batched.value
                          : add({kRepeatRowsOp, {batched.value, any_block}}).output();
}

BatchedNode::BatchedNode(const BlockWriter& writer, const Node& node,
                         std::span<const BatchedValue> inputs)
    : node(node), attrs(node.attrs), writer_(writer), inputs_(inputs) {
  for (const BatchedValue& input : inputs) operands.push_back(input.value);
}

void BatchedNode::require(bool condition) {
  if (!condition) reject("the rule does not apply");
}

void BatchedNode::require_only_block(int input) const {
  for (int i = 0; i < count(); ++i) require(is_block(i) == (i == input));
}

int BatchedNode::rank(int input) const {
  require(shape(input).has_rank());
  return shape(input).rank();
}

Dims BatchedNode::dims(int input) const {
  require(node.inputs[input].constant() != nullptr);
  return to_dims(*node.inputs[input].constant());
}

void BatchedNode::make_blocks(int end) {
  for (int i = 0; i < end; ++i) operands[i] = writer_.block_of(inputs_[i]);
}

void BatchedNode::align_ranks() {
  int highest = 0;
  for (int i = 0; i < count(); ++i) highest = std::max(highest, rank(i));
  for (int i = 0; i < count(); ++i) {
    for (int has = rank(i); is_block(i) && has < highest; ++has)
      operands[i] = add("ExpandDims", {operands[i], constant(Tensor::scalar(1))});
  }
}

void BatchedNode::shift_axes(int input, int rank) {
  Dims axes = dims(input);
  for (std::int64_t& axis : axes) axis = normalize_axis(axis, rank) + 1;
  operands[input] = constant_like(input, axes, shape(input));
}

void BatchedNode::prepend(int input, std::int64_t first, std::int64_t shift) {
  require(rank(input) == 1);
  Dims values = {first};
  for (const std::int64_t value : dims(input)) values.push_back(value + shift);
  operands[input] = constant_like(input, values, {values.size()});
}

Value BatchedNode::add(const char* op, std::vector<Value> inputs, Attrs more) const {
  return writer_.add({op, std::move(inputs), std::move(more)}).output();
}

Value BatchedNode::constant(const Tensor& value) const {
  return add("Const", {}, {{"value", value}});
}

Value BatchedNode::constant_like(int input, const Dims& values, const Shape& shape) const {
  const Tensor wide = Tensor::of<std::int64_t>(shape, {values.begin(), values.end()});
  return constant(cast(wide, node.inputs[input].dtype()));
}

BatchedValues BatchedNode::done(const char* op) const {
  return as_blocks(writer_.add(
      {op ? op : node.op, operands, op ? Attrs() : attrs, node.name, {}, {}, node.origins}));
}

BatchedValues batch_elementwise(BatchedNode& batch) {
  // One answer for shapes that do not broadcast is no block, so that case is left to the elements.
  batch.attrs.erase("incompatible_shape_error");
  if (batch.count() > 1) batch.align_ranks();
  return batch.done();
}

BatchedValues batch_each_item(BatchedNode& batch) {
  batch.require_only_block(0);
  return batch.done();
}

BatchedValues batch_last_axis(BatchedNode& batch) {
  BatchedNode::require(batch.rank(0) >= 1);
  return batch_each_item(batch);
}

BatchedValues batch_all_inputs(BatchedNode& batch) {
  batch.make_blocks(batch.count());
  return batch.done();
}

// The order of a sum does not depend on the axes before it, so each row keeps its bits.
BatchedValues batch_along_axes(BatchedNode& batch) {
  batch.shift_axes(1, batch.rank(0));
  return batch.done();
}

}  // namespace headrace
