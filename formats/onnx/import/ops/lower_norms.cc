#include <headrace/shape_rules.h>

#include "formats/onnx/import/lowerings.h"

namespace headrace::onnx::importing {
namespace {

constexpr float kUsualEpsilon = 1e-5F;

/// In the order in which PyTorch spells a layer norm, which other runtimes know in an export.
struct Moments {
  Moments(const Expr& x, const Integers& axes)
      : mean(reduce("Mean", x, axes, true)),
        centred(x - mean),
        variance(reduce("Mean", op("Square", {centred}), axes, true)) {}

  Expr deviation(float epsilon) const { return op("Sqrt", {variance + epsilon}); }
  Expr normalized(float epsilon) const { return op("RealDiv", {centred, deviation(epsilon)}); }

  Expr mean;
  Expr centred;
  Expr variance;
};

/// Statistics are in `stash_type`, but float64 is never narrowed for them.
Expr stashed(Source& node, const Expr& x) {
  const DType stash = node.dtype("stash_type", DType::kFloat32);
  return x.dtype() == DType::kFloat64 ? x : cast_to(x, stash);
}

/// From `axis` to the last, counted so that an unknown rank is no obstacle where it need not be.
Integers trailing_axes(Source& node) {
  const std::int64_t axis = node.integer("axis", -1);
  const int rank = axis < 0 && !node[0].shape().has_rank() ? kMaxRank : rank_of(node[0]);
  return axes_between(normalize_axis(axis, rank) - rank, 0);
}

Outputs lower_layer_norm(Source& node) {
  const Moments moments(stashed(node, node[0]), trailing_axes(node));
  const Expr deviation = moments.deviation(node.real("epsilon", kUsualEpsilon));
  Expr y = cast_to(op("RealDiv", {moments.centred, deviation}), node[0].dtype()) * node[1];
  if (const std::optional<Expr> bias = node.optional(2)) y = y + *bias;
  const DType stash = node.dtype("stash_type", DType::kFloat32);
  return {y, cast_to(moments.mean, stash), cast_to(op("Reciprocal", {deviation}), stash)};
}

Outputs lower_rms_norm(Source& node) {
  const Expr x = stashed(node, node[0]);
  const Expr power = reduce("Mean", op("Square", {x}), trailing_axes(node), true);
  return cast_to(op("RealDiv", {x, op("Sqrt", {power + node.real("epsilon", kUsualEpsilon)})}),
                 node[1].dtype()) *
         node[1];
}

/// A vector, in the shape that broadcasts along axis 1 of `x`.
Expr along_channels(const Expr& vector, const Expr& x) {
  const Expr values = cast_to(vector, x.dtype());
  return rank_of(vector) != 1 || rank_of(x) <= 2
             ? values
             : reshape(values, Sizes{-1} + Sizes(rank_of(x) - 2, 1));
}

Outputs lower_batch_norm(Source& node) {
  node.ignore("spatial");  // the shapes of the parameters say it
  const float epsilon = node.real("epsilon", kUsualEpsilon);
  const float momentum = node.real("momentum", 0.9);
  const bool is_training = node.flag("training_mode");
  const Expr x = cast_to(node[0], widened(node[0].dtype()));
  if (!is_training && x.dtype() == DType::kFloat32 && rank_of(x) == 4 && rank_of(node[1]) == 1) {
    Exprs inputs{channels_last(x)};
    for (const Expr& parameter : node.inputs(1)) inputs.push_back(cast_to(parameter, x.dtype()));
    return cast_to(channels_first(op("FusedBatchNormV3", inputs,
                                     {{"epsilon", epsilon}, {"is_training", false}})),
                   node[0].dtype());
  }
  const auto normalized = [&](const Expr& centred, const Expr& variance) {
    const Expr factor =
        op("RealDiv", {along_channels(node[1], x), op("Sqrt", {variance + epsilon})});
    return cast_to(centred * factor + along_channels(node[2], x), node[0].dtype());
  };
  if (!is_training) return normalized(x - along_channels(node[3], x), along_channels(node[4], x));
  Integers axes = axes_between(1, std::max(2, rank_of(x)));
  axes[0] = 0;
  const Moments moments(x, axes);
  const auto running = [&](const Expr& old, const Expr& latest) {
    return old * momentum + cast_to(flatten(latest), old.dtype()) * (1 - momentum);
  };
  return {normalized(moments.centred, moments.variance), running(node[3], moments.mean),
          running(node[4], moments.variance)};
}

Outputs lower_instance_norm(Source& node) {
  const Expr x = cast_to(node[0], widened(node[0].dtype()));
  const float epsilon = node.real("epsilon", kUsualEpsilon);
  // After a Reshape it is PyTorch's group norm, which is not next to a convolution.
  if (node[0].node().op == "Reshape") {
    const Expr y = Moments(x, axes_between(2, rank_of(x))).normalized(epsilon);
    return cast_to(y * along_channels(node[1], x) + along_channels(node[2], x), node[0].dtype());
  }
  const Expr y = Moments(channels_last(x), axes_between(1, rank_of(x) - 1)).normalized(epsilon);
  return channels_first(
      cast_to(y * cast_to(node[1], x.dtype()) + cast_to(node[2], x.dtype()), node[0].dtype()));
}

/// The scale and the bias are for each group before opset 21, and for each channel since.
Outputs lower_group_norm(Source& node) {
  const Expr image = channels_last(node[0]);
  const Sizes sizes = sizes_of(image);
  const std::int64_t groups = node.integer("num_groups");
  const Size pixels = product_of({sizes.begin() + 1, sizes.end() - 1});
  const Expr x = stashed(node, reshape(image, {sizes[0], pixels, groups, sizes.back() / groups}));
  const Expr y =
      cast_to(Moments(x, {1, 3}).normalized(node.real("epsilon", kUsualEpsilon)), image.dtype());
  return channels_first(
      reshape(y * reshape(node[1], {groups, -1}) + reshape(node[2], {groups, -1}), sizes));
}

Outputs lower_mean_variance_norm(Source& node) {
  Integers axes = node.has("axes") ? node.integers("axes") : Integers{0, 2, 3};
  if (axes.empty()) axes = axes_between(0, rank_of(node[0]));
  const Moments moments(cast_to(node[0], widened(node[0].dtype())), axes);
  return cast_to(moments.centred / (op("Sqrt", {moments.variance}) + node.real("epsilon", 1e-9)),
                 node[0].dtype());
}

Outputs lower_unit_norm(Source& node) {
  const Expr x = node[0];
  const std::int64_t power = node.integer("p", 2);
  if (power != 1 && power != 2) reject("p must be 1 or 2");
  const Expr sum =
      reduce("Sum", op(power == 1 ? "Abs" : "Square", {x}), {node.integer("axis", -1)}, true);
  return op("DivNoNan", {x, power == 1 ? sum : op("Sqrt", {sum})});
}

Outputs lower_response_norm(Source& node) {
  const DType dtype = node[0].dtype();
  const Expr x = cast_to(channels_last(node[0]), widened(dtype));
  const std::int64_t size = node.integer("size");
  if (size < 1) reject("size must be positive");
  const float alpha = node.real("alpha", 1e-4) / static_cast<float>(size);
  const float beta = node.real("beta", 0.75);
  const float bias = node.real("bias", 1);
  if (size % 2 == 1 && rank_of(x) == 4 && dtype == DType::kFloat32)
    return channels_first(
        op("LRN", {x},
           {{"depth_radius", size / 2}, {"alpha", alpha}, {"beta", beta}, {"bias", bias}}));
  const Expr squares = pad_along(op("Square", {x}), -1, (size - 1) / 2, size / 2, zero_like(x));
  const Expr neighbours =
      iota_along(node.builder(), size_along(x, -1), 0, 2) + iota(node.builder(), size);
  const Expr sums = reduce("Sum", gather(squares, neighbours, -1), {-1}, false);
  return channels_first(cast_to(x / op("Pow", {sums * alpha + bias, like(x, beta)}), dtype));
}

}  // namespace

void add_norm_lowerings(Lowerings& table) {
  table.add("LayerNormalization", lower_layer_norm);
  table.add("RMSNormalization", lower_rms_norm);
  table.add("BatchNormalization", lower_batch_norm);
  table.add("InstanceNormalization", lower_instance_norm);
  table.add("GroupNormalization", lower_group_norm);
  table.add("MeanVarianceNormalization", lower_mean_variance_norm);
  table.add("LpNormalization", lower_unit_norm);
  table.add("LRN", lower_response_norm);
}

}  // namespace headrace::onnx::importing
