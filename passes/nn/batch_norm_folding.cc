#include <algorithm>
#include <cmath>

#include <headrace/dtype_sets.h>
#include <headrace/matching.h>
#include <headrace/shape_rules.h>

#include "passes/builtin_passes.h"
#include "passes/support/op_details.h"
#include "passes/support/rounding.h"
#include "passes/support/weights.h"

namespace headrace {
namespace {

/// One number for each channel.
using PerChannel = std::vector<double>;

struct Channels {
  int rank;
  int axis;
  std::int64_t count;
};

Tensor as_vector(const PerChannel& values, DType dtype) { return cast(Tensor::of(values), dtype); }

/// The shape in which a vector broadcasts along the channels.
Shape channel_shape(Channels channels) {
  Shape shape(Dims::filled(channels.rank - channels.axis, 1));
  shape[0] = channels.count;
  return shape;
}

Value add_bias(Rewriter& rewriter, const Value& x, const Tensor& bias, Channels channels) {
  return rewriter.add("BiasAdd", {x, rewriter.constant(bias)},
                      {{"data_format", channels.axis == channels.rank - 1 ? "NHWC" : "NCHW"}});
}

bool are_statistics_used(const Graph& graph, const Node& node) {
  return std::ranges::any_of(graph.uses(node), [](const Use& use) { return use.port > 0; });
}

Match expand_batch_norm(Rewriter& rewriter, const Node& node) {
  using enum BatchNormSettings::Input;
  const BatchNormSettings norm = batch_norm_settings(node);
  const Value& x = node.inputs[kX];
  if (norm.is_training) return Decline{"it is training"};
  if (!std::ranges::all_of(std::span(node.inputs).subspan(1), &Value::constant))
    return Decline{"its parameters are not all constant"};
  if (x.dtype() != DType::kFloat32 || node.outputs[1].dtype != DType::kFloat32)
    return Decline{"it computes in float32, which its input is not"};
  if (x.shape().rank() != norm.rank || x.shape()[norm.channel_axis] < 0)
    return Decline{"it checks a number of channels that is unknown"};
  if (x.shape().num_elements() <= 0 && are_statistics_used(rewriter.graph(), node))
    return Decline{"its statistics are used, and are NaN for an empty batch"};
  const Channels channels{norm.rank, norm.channel_axis, batch_norm_channels(node)};

  const auto parameter = [&](int input) { return as_doubles(*node.inputs[input].constant()); };
  PerChannel scale = parameter(kScale);
  PerChannel offset = parameter(kOffset);
  const PerChannel mean = parameter(kMean);
  const PerChannel variance = parameter(kVariance);
  for (std::size_t c = 0; c < scale.size(); ++c) {
    scale[c] /= std::sqrt(variance[c] + norm.epsilon);
    if (std::isfinite(scale[c]) && !leaves_headroom(mean[c] * scale[c], x.dtype()))
      return Decline{"its mean is so far from 0 that it must be subtracted first"};
    offset[c] -= mean[c] * scale[c];
  }
  const Tensor factors = as_vector(scale, x.dtype()).reshaped(channel_shape(channels));
  const Tensor bias = as_vector(offset, x.dtype());
  if (!is_all_finite(factors) || !is_all_finite(bias))
    return Decline{"its scale or offset is not finite"};

  std::vector<Value> outputs(1);
  for (const int input : {kMean, kVariance, kMean, kVariance})
    outputs.push_back(rewriter.constant(*node.inputs[input].constant()));
  if (node.outputs.size() > outputs.size())
    outputs.push_back(rewriter.constant(Tensor::scalar(0.0F)));
  // Added last, so that it inherits the node's name.
  outputs[0] =
      add_bias(rewriter, rewriter.add("Mul", {x, rewriter.constant(factors)}), bias, channels);
  return outputs;
}

/// A node that is `x * constant` or `x + constant` in some spelling.
struct ConstantStep {
  const Node* node;
  Value x;
  const Tensor* constant;

  bool is_scale() const { return node->op == "Mul" || is_division(*node); }

  /// The factors or the addends, if they differ only from channel to channel.
  std::optional<PerChannel> by_channel(Channels channels) const {
    Shape wanted(Dims::filled(channels.rank, 1));
    wanted[channels.axis] = channels.count;
    const bool fits = node->op == "BiasAdd"
                          ? channel_axis(wanted, is_channels_first(*node)) == channels.axis &&
                                constant->shape() == Shape{channels.count}
                          : broadcasts_into(constant->shape(), wanted);
    if (!fits) return std::nullopt;
    PerChannel values = as_doubles(*constant);
    if (values.size() == 1) values = PerChannel(channels.count, values[0]);
    for (double& value : values) {
      if (node->op == "Sub") value = -value;
      if (is_division(*node)) value = 1 / value;
    }
    return values;
  }
};

std::optional<ConstantStep> constant_step(const Node& node) {
  const bool commutes = is_addition(node) || node.op == "Mul";
  if (!commutes && !is_division(node) && !is_any_of(node, {"Sub", "BiasAdd"})) return std::nullopt;
  if (const Tensor* constant = node.inputs[1].constant())
    return ConstantStep{&node, node.inputs[0], constant};
  if (commutes && node.inputs[0].constant())
    return ConstantStep{&node, node.inputs[1], node.inputs[0].constant()};
  return std::nullopt;
}

std::int64_t product_of_dims(const Shape& shape, int begin, int end) {
  return Shape(Dims(std::span(shape.begin() + begin, shape.begin() + end))).num_elements();
}

/// Nothing if a weight would overflow, or would sink to where it has fewer bits.
std::optional<Tensor> scaled_weights(const Tensor& weights, const WeightLayout& layout,
                                     const PerChannel& scale) {
  const std::int64_t run = product_of_dims(weights.shape(), layout.last_axis + 1, weights.rank());
  Tensor result = cast(weights, widened(weights.dtype()));
  bool is_precise = true;
  dispatch(kFloats, result.dtype(), [&]<class T>() {
    const std::span values = result.mutable_values<T>();
    for (auto at = values.begin(); at != values.end();) {
      for (const double factor : scale) {
        for (std::int64_t i = 0; i < run; ++i, ++at) {
          is_precise &= *at == 0 || factor == 0 || keeps_precision(*at * factor, weights.dtype());
          *at = static_cast<T>(*at * factor);
        }
      }
    }
  });
  return is_precise ? std::optional(cast(result, weights.dtype())) : std::nullopt;
}

/// Why the step must not go into the bias before it, or null if it may.
const char* obstacle_in_bias(const PerChannel& bias, const ConstantStep& step,
                             const PerChannel& change) {
  const DType dtype = step.x.dtype();
  if (!step.is_scale())
    return obstacle_to_merging_addends(as_vector(bias, dtype), as_vector(change, dtype));
  for (std::size_t c = 0; c < bias.size(); ++c) {
    if (!leaves_headroom(bias[c] * change[c], dtype))
      return "the bias is so large that it must be added before the scaling";
  }
  return nullptr;
}

/// `step` comes after a weighted op, or after one and its bias.
Match fold_into_layer(Rewriter& rewriter, const ConstantStep& step) {
  auto bias_step = constant_step(*step.x.node);
  if (bias_step && bias_step->is_scale()) return {};
  const Node& layer = bias_step ? *bias_step->x.node : *step.x.node;
  const auto layout = weight_layout(layer);
  const DType dtype = step.x.dtype();
  if (!layout || !contains(kFloats | kHalves, dtype) || (!step.is_scale() && !bias_step)) return {};
  const Tensor* weights = layer.inputs[layout->input].constant();
  if (!weights || weights->rank() <= layout->last_axis)
    return Decline{"the weights are not constant"};
  if (rewriter.graph().use_count(layer) > 1 || rewriter.graph().use_count(*step.x.node) > 1)
    return Decline{"the value before it has other uses"};

  const Channels channels{
      layout->output_rank, layout->channel_axis,
      product_of_dims(weights->shape(), layout->first_axis, layout->last_axis + 1)};
  const auto change = step.by_channel(channels);
  auto bias = bias_step ? bias_step->by_channel(channels) : PerChannel();
  if (!change || !bias) return Decline{"a constant is not one number for each channel"};
  if (const char* obstacle = bias_step ? obstacle_in_bias(*bias, step, *change) : nullptr)
    return Decline{obstacle};
  for (std::size_t c = 0; c < bias->size(); ++c)
    (*bias)[c] = step.is_scale() ? (*bias)[c] * (*change)[c] : (*bias)[c] + (*change)[c];
  const Tensor new_bias = as_vector(*bias, dtype);
  if (!is_all_finite(new_bias)) return Decline{"the bias would not be finite"};

  Value result = layer.output();
  if (step.is_scale()) {
    const std::optional<Tensor> new_weights = scaled_weights(*weights, *layout, *change);
    if (!new_weights) return Decline{"the weights would not be finite, or would lose bits"};
    constexpr double kLargestFactor = 0x1p20;
    if (std::ranges::any_of(*change, [](double by) { return std::abs(by) > kLargestFactor; }))
      return Decline{"the factor is so large that terms which cancel might overflow first"};
    NodeSpec spec{layer.op, layer.inputs, layer.attrs, layer.name + "/scaled", {}, layer.device};
    spec.inputs[layout->input] = rewriter.constant(*new_weights);
    result = rewriter.add(std::move(spec)).output();
  }
  return bias_step ? add_bias(rewriter, result, new_bias, channels) : result;
}

void fold_batch_norms(Rewriter& rewriter, const PassContext& context) {
  rewriter.for_each_node([&](const Node& node) {
    if (is_batch_norm(node))
      apply_inexact_rule(rewriter, context, node,
                         [&] { return expand_batch_norm(rewriter, node); });
  });
  rewriter.for_each_node([&](const Node& node) {
    if (const auto step = constant_step(node))
      apply_inexact_rule(rewriter, context, node, [&] { return fold_into_layer(rewriter, *step); });
  });
}

}  // namespace

Pass batch_norm_folding_pass() {
  Pass pass{.name = "batch_norm_folding",
            .summary = "Folds inference batch norms and constant scales into weights and biases.",
            .run = fold_batch_norms,
            .is_exact = false};
  pass.growth = Growth::kComputesConstants;
  return pass;
}

}  // namespace headrace
