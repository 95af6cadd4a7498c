#include <headrace/batching.h>

#include "core/fail.h"
#include "ops/shapes/nn_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape matmul(const Node& node) {
  return matmul_shape(node.inputs[0].shape(), node.attr<bool>("transpose_a"),
                      node.inputs[1].shape(), node.attr<bool>("transpose_b"));
}

double matmul_cost(const Node& node) {
  return kNsPerMultiplyAdd * static_cast<double>(node.outputs[0].shape[0]) *
         static_cast<double>(node.inputs[1].shape().num_elements());
}

Shape batch_matmul(const Node& node) {
  return BatchMatMul(node).output_shape(node.inputs[0].shape(), node.inputs[1].shape());
}

double batch_matmul_cost(const Node& node) {
  const Shape& x = node.inputs[0].shape();
  return kNsPerMultiplyAdd * static_cast<double>(node.outputs[0].shape.num_elements()) *
         static_cast<double>(x[x.rank() - (node.attr<bool>("adj_x") ? 2 : 1)]);
}

Shape bias_add(const Node& node) {
  return biased_shape(node.inputs[0].shape(), node.inputs[1].shape(), is_channels_first(node));
}

Shape bias_add_grad(const Node& node) {
  const Shape& input = node.inputs[0].shape();
  return {input.has_rank() ? input[channel_axis(input, is_channels_first(node))] : kUnknownDim};
}

Shape softmax(const Node& node) {
  if (node.inputs[0].shape().is_scalar()) reject("the logits cannot be a scalar");
  return node.inputs[0].shape();
}

BatchedValues batch_bias_add(BatchedNode& batch) {
  BatchedNode::require(batch.rank(0) >= 2 && !is_channels_first(batch.node));
  return batch_each_item(batch);
}

}  // namespace

void add_nn_ops(OpRegistry& ops) {
  ops.add(OpDef("MatMul", "a: T, b: T -> product: T")
              .attr("transpose_a", false)
              .attr("transpose_b", false)
              .shape(matmul)
              .cost(matmul_cost)
              .fuses_as(FusionRole::kProduct));
  for (const std::string name : kBatchMatMulOps) {
    ops.add(OpDef(name,
                  name.ends_with("V3") ? "x: Ta, y: Tb -> output: Tout" : "x: T, y: T -> output: T")
                .attr("adj_x", false)
                .attr("adj_y", false)
                .shape(batch_matmul)
                .cost(batch_matmul_cost)
                .fuses_as(FusionRole::kProduct));
  }
  ops.add(OpDef("BiasAdd", "value: T, bias: T -> output: T")
              .attr("data_format", "NHWC")
              .shape(bias_add)
              .fuses_as(FusionRole::kElementwise)
              .batches(batch_bias_add));
  ops.add(OpDef("BiasAddGrad", "out_backprop: T -> output: T")
              .attr("data_format", "NHWC")
              .shape(bias_add_grad));
  ops.add(OpDef("Softmax", "logits: T -> softmax: T")
              .shape(softmax)
              .fuses_as(FusionRole::kReduction)
              .batches(batch_last_axis));
}

}  // namespace headrace
