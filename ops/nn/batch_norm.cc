#include "ops/nn/batch_norm.h"

#include "core/fail.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

std::vector<Shape> batch_norm_shapes(const Node& node) {
  const BatchNorm norm(node);
  std::array<Shape, 5> inputs;
  std::ranges::transform(node.inputs, inputs.begin(), &Value::shape);
  const std::int64_t channels = norm.channels(inputs);
  Shape y = inputs[BatchNorm::kX].merged_with(Shape::of_rank(norm.rank));
  y[norm.channel_axis()] = channels;
  std::vector<Shape> shapes = {y, {channels}, {channels}, {channels}, {channels}};
  shapes.resize(node.def->outputs.size());  // the third reserve space is a scalar
  return shapes;
}

}  // namespace

BatchNorm::BatchNorm(const Node& node)
    : is_training(node.attr<bool>("is_training")),
      epsilon(node.attr<float>("epsilon")),
      average_factor(node.attr<float>("exponential_avg_factor")) {
  const auto& format = node.attr<std::string>("data_format");
  const bool is_volume = node.op == "FusedBatchNormV3" && (format == "NDHWC" || format == "NCDHW");
  if (!is_volume && format != "NHWC" && format != "NCHW")
    reject("data_format '{}' is not NHWC or NCHW, nor NDHWC or NCDHW in V3", format);
  rank = static_cast<int>(format.size());
  channels_first = format[1] == 'C';
}

std::int64_t BatchNorm::channels(std::span<const Shape, 5> inputs) const {
  constexpr std::array kNames = {"x", "the scale", "the offset", "the mean", "the variance"};
  require_rank(inputs[kX], rank, kNames[kX]);
  Shape vector = {inputs[kX].has_rank() ? inputs[kX][channel_axis()] : kUnknownDim};
  for (const Input input : {kScale, kOffset, kMean, kVariance}) {
    require_rank(inputs[input], 1, kNames[input]);
    if (input >= kMean && !reads_statistics()) continue;
    if (!vector.is_compatible_with(inputs[input]))
      reject("{} has shape {}, but there are {} channels", kNames[input], to_string(inputs[input]),
             vector[0]);
    vector = vector.merged_with(inputs[input]);
  }
  return vector[0];
}

void add_batch_norm_ops(OpRegistry& ops) {
  for (const std::string name : kBatchNormOps) {
    const std::string signature = fmt::format(
        "x: T, scale: {0}, offset: {0}, mean: {0}, variance: {0} -> y: T, batch_mean: {0}, "
        "batch_variance: {0}, reserve_space_1: {0}, reserve_space_2: {0}{1}",
        name == "FusedBatchNorm" ? "T" : "U", name.ends_with("V3") ? ", reserve_space_3: U" : "");
    ops.add(OpDef(name, signature)
                .attr("epsilon", 0.0001)
                .attr("exponential_avg_factor", 1.0)
                .attr("data_format", "NHWC")
                .attr("is_training", true)
                .shapes(batch_norm_shapes)
                .sensitivity([](const Node& /*node*/, int input) {
                  return input == BatchNorm::kVariance ? Sensitivity::kEdge : Sensitivity::kSmooth;
                }));
  }
}

}  // namespace headrace
