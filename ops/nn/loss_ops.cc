#include "core/fail.h"
#include "ops/nn/losses.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape log_softmax_shape(const Node& node) {
  if (node.inputs[0].shape().is_scalar()) reject("the logits cannot be a scalar");
  return node.inputs[0].shape();
}

std::vector<Shape> loss_and_gradient_shapes(const Node& node) {
  const auto rule = node.op.starts_with("Sparse") ? sparse_entropy_shape : dense_entropy_shape;
  const Shape logits = rule(node.inputs[0].shape(), node.inputs[1].shape());
  return {{logits[0]}, logits};
}

double exponentials_cost(const Node& node) {
  return 2 * static_cast<double>(node.inputs[0].shape().num_elements());
}

}  // namespace

Shape dense_entropy_shape(const Shape& logits, const Shape& labels) {
  const Shape shape = broadcast_shape(logits, labels);
  require_rank(shape, 2, "what the logits and labels broadcast to");
  return shape.has_rank() ? shape : Shape::of_rank(2);
}

Shape sparse_entropy_shape(const Shape& logits, const Shape& labels) {
  require_rank(logits, 2, "the logits");
  require_rank(labels, 1, "the labels");
  const Shape rows = {labels.has_rank() ? labels[0] : kUnknownDim, kUnknownDim};
  if (!logits.is_compatible_with(rows))
    reject("labels of shape {} do not fit logits of {}", to_string(labels), to_string(logits));
  Shape shape = logits.merged_with(rows);
  if (shape[1] == 0) reject("there must be at least one class");
  return shape;
}

void add_loss_ops(OpRegistry& ops) {
  ops.add(OpDef("LogSoftmax", "logits: T -> logsoftmax: T")
              .shape(log_softmax_shape)
              .cost(exponentials_cost));
  ops.add(OpDef("SoftmaxCrossEntropyWithLogits", "features: T, labels: T -> loss: T, backprop: T")
              .shapes(loss_and_gradient_shapes)
              .cost(exponentials_cost));
  ops.add(OpDef("SparseSoftmaxCrossEntropyWithLogits",
                "features: T, labels: Tlabels -> loss: T, backprop: T")
              .shapes(loss_and_gradient_shapes)
              .cost(exponentials_cost));
  ops.add(OpDef("CTCLoss",
                "inputs: T, labels_indices: int64, labels_values: int32, sequence_length: int32 -> "
                "loss: T, gradient: T")
              .attr("preprocess_collapse_repeated", false)
              .attr("ctc_merge_repeated", true)
              .attr("ignore_longer_outputs_than_inputs", false)
              .shapes([](const Node& node) {
                require_rank(node.inputs[0].shape(), 3, "the logits");
                const Shape logits = node.inputs[0].shape().merged_with(Shape::of_rank(3));
                return std::vector<Shape>{{logits[1]}, logits};
              })
              .cost([](const Node& node) { return 20 * exponentials_cost(node); }));
  ops.add(OpDef("L2Loss", "t: T -> output: T").shape(scalar_shape));
}

}  // namespace headrace
