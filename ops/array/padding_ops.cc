#include "core/fail.h"
#include "ops/array/array_batch_rules.h"
#include "ops/array/padding.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape pad_rule(const Node& node) {
  if (node.inputs.size() > 2) require_rank(node.inputs[2].shape(), 0, "the padding value");
  const Tensor* paddings = node.inputs[1].constant();
  return paddings ? padded_shape(node.inputs[0].shape(), Margins(*paddings))
                  : same_rank(node.inputs[0].shape());
}

}  // namespace

Margins::Margins(const Tensor& amounts) {
  if (amounts.rank() != 2 || amounts.shape()[1] != 2)
    reject("paddings and crops must have two columns, not shape {}", to_string(amounts.shape()));
  for (std::int64_t i = 0; i < amounts.size(); ++i) {
    const std::int64_t amount = amounts.dtype() == DType::kInt64
                                    ? amounts.values<std::int64_t>()[i]
                                    : amounts.values<std::int32_t>()[i];
    if (amount < 0) reject("cannot pad or crop by {}", amount);
    (i % 2 == 0 ? before : after).push_back(amount);
  }
}

Shape padded_shape(const Shape& input, const Margins& margins) {
  require_rank(input, margins.before.size(), "an input with these paddings");
  Shape shape = Shape::of_rank(margins.before.size());
  for (int axis = 0; axis < input.rank(); ++axis)
    shape[axis] = dim_sum(input[axis], dim_sum(margins.before[axis], margins.after[axis]));
  return shape;
}

int unmirrored_edge(const Node& node) {
  return position_of_choice(node, "mode", {"SYMMETRIC", "REFLECT"});
}

void add_padding_ops(OpRegistry& ops) {
  for (const char* name : {"Pad", "MirrorPad"})
    ops.add(OpDef(name, "input: T, paddings: Tpaddings -> output: T")
                .shape(pad_rule)
                .batches(batch_pad));
  ops.add(OpDef("PadV2", "input: T, paddings: Tpaddings, constant_values: T -> output: T")
              .shape(pad_rule)
              .batches(batch_pad));
}

}  // namespace headrace
