#include "ops/array/array_batch_rules.h"

#include <algorithm>

#include <headrace/stages.h>

#include "core/elements.h"
#include "ops/shapes/array_shapes.h"

namespace headrace {
namespace {

/// `table[i]`, where a negative index counts from the end.
BatchedValues batch_lookup(BatchedNode& batch) {
  BatchedNode::require(batch.is_block(1) && batch.shape(1) == Shape{1} &&
                       batch.shape(2) == Shape{1} && batch.dims(3) == Dims{1} &&
                       batch.rank(0) > 0 && batch.shape(0)[0] != kUnknownDim);
  for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask"})
    BatchedNode::require(batch.number(mask) == 0);
  BatchedNode::require(batch.number("shrink_axis_mask") == 1);
  const Value index = batch.add("Squeeze", {batch.operands[1]}, {{"squeeze_dims", std::vector{1}}});
  const Value is_negative = batch.add("Less", {index, batch.constant_like(1, {0}, {})});
  const Value wrapped =
      batch.add("AddV2", {index, batch.constant_like(1, {batch.shape(0)[0]}, {})});
  batch.operands = {batch.operands[0], batch.add("SelectV2", {is_negative, wrapped, index})};
  return batch.done("Gather");
}

}  // namespace

BatchedValues batch_shape(BatchedNode& batch) {
  const Value whole = batch.done()[0].value;
  const auto list = [&](int value) { return batch.constant(Tensor::of<int>({value})); };
  return {{batch.add("Slice", {whole, list(1), list(-1)}), false}};
}

BatchedValues batch_reshape(BatchedNode& batch) {
  batch.require_only_block(0);
  return batch.done(kReshapeRowsOp);
}

BatchedValues batch_expand_dims(BatchedNode& batch) {
  batch.shift_axes(1, batch.rank(0) + 1);
  return batch.done();
}

BatchedValues batch_squeeze(BatchedNode& batch) {
  auto axes = batch.node.list_attr<std::int64_t>("squeeze_dims");
  if (axes.empty()) {
    BatchedNode::require(batch.shape(0).is_fully_known());
    const Shape& shape = batch.node.outputs[0].shape;
    batch.operands.push_back(
        batch.constant(Tensor::of<std::int64_t>({shape.begin(), shape.end()})));
    return batch.done(kReshapeRowsOp);
  }
  for (std::int64_t& axis : axes) axis = normalize_axis(axis, batch.rank(0)) + 1;
  batch.attrs.at("squeeze_dims") = axes;
  return batch.done();
}

BatchedValues batch_transpose(BatchedNode& batch) {
  BatchedNode::require(
      std::ranges::all_of(batch.dims(1), [](std::int64_t axis) { return axis >= 0; }));
  batch.prepend(1, 0, 1);
  return batch.done();
}

BatchedValues batch_pack(BatchedNode& batch) {
  batch.attrs.at("axis") = normalize_axis(batch.number("axis"), batch.rank(0) + 1) + 1;
  return batch_all_inputs(batch);
}

BatchedValues batch_unpack(BatchedNode& batch) {
  batch.attrs.at("axis") = normalize_axis(batch.number("axis"), batch.rank(0)) + 1;
  return batch.done();
}

BatchedValues batch_concat(BatchedNode& batch) {
  batch.shift_axes(batch.count() - 1, batch.rank(0));
  batch.make_blocks(batch.count() - 1);
  return batch.done();
}

BatchedValues batch_split(BatchedNode& batch) {
  batch.shift_axes(0, batch.rank(1));
  return batch.done();
}

BatchedValues batch_slice(BatchedNode& batch) {
  batch.prepend(1, 0);
  batch.prepend(2, -1);
  return batch.done();
}

BatchedValues batch_tile(BatchedNode& batch) {
  batch.prepend(1, 1);
  return batch.done();
}

BatchedValues batch_pad(BatchedNode& batch) {
  batch.require_only_block(0);
  const Tensor* paddings = batch.node.inputs[1].constant();
  BatchedNode::require(paddings != nullptr && batch.shape(1) == Shape{batch.rank(0), 2});
  Dims amounts = {0, 0};
  for (const std::int64_t amount : to_dims(paddings->reshaped({paddings->size()})))
    amounts.push_back(amount);
  batch.operands[1] = batch.constant_like(1, amounts, {batch.rank(0) + 1, 2});
  return batch.done();
}

BatchedValues batch_one_hot(BatchedNode& batch) {
  BatchedNode::require(batch.number("axis") >= -1);
  if (batch.number("axis") >= 0) batch.attrs.at("axis") = batch.number("axis") + 1;
  return batch_each_item(batch);
}

BatchedValues batch_strided_slice(BatchedNode& batch) {
  if (!batch.is_block(0)) return batch_lookup(batch);
  for (const int input : {1, 2, 3}) batch.prepend(input, input == 3 ? 1 : 0);
  for (const char* mask : {"begin_mask", "end_mask"})
    batch.attrs.at(mask) = batch.number(mask) << 1 | 1;
  for (const char* mask : {"ellipsis_mask", "new_axis_mask", "shrink_axis_mask"})
    batch.attrs.at(mask) = batch.number(mask) << 1;
  return batch.done();
}

BatchedValues batch_gather(BatchedNode& batch) {
  const bool has_axis = batch.count() == 3;
  BatchedNode::require(!has_axis || (batch.number("batch_dims") == 0 && batch.rank(2) == 0));
  const int axis = normalize_axis(has_axis ? batch.dims(2)[0] : 0, batch.rank(0));
  if (!batch.is_block(0)) {
    BatchedNode::require(axis == 0);
    return batch.done();
  }
  const Value shifted = batch.constant(Tensor::scalar(axis + 1));
  return {{batch.add("GatherV2", {batch.operands[0], batch.operands[1], shifted},
                     {{"batch_dims", batch.is_block(1) ? 1 : 0}}),
           true}};
}

}  // namespace headrace
