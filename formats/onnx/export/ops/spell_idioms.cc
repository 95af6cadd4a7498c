#include <cmath>
#include <numbers>

#include "formats/onnx/export/spellings.h"

// Runs of our nodes that ONNX has one op for, and that runtimes then have one kernel for.
namespace headrace::onnx::exporting {
namespace {

bool is_sum(const Node& node) { return node.op == "AddV2" || node.op == "Add"; }

/// For an op whose inputs commute: the one that is not a constant, if the other is.
std::optional<int> varying_input(const Target& t) {
  const bool is_first_fixed = t.wire(0).constant.has_value();
  return is_first_fixed == t.wire(1).constant.has_value() ? std::nullopt
                                                          : std::optional(int{is_first_fixed});
}

bool is_mean_of_rows(const Target& t, const Value& x) {
  const std::optional<Integers> axes = t.node.op == "Mean" ? t.known(1) : std::nullopt;
  return axes && axes->size() == 1 && t.node.inputs[0] == x && t.node.attr<bool>("keep_dims") &&
         (axes->at(0) == -1 || axes->at(0) == x.shape().rank() - 1);
}

/// The epsilon of `sqrt(mean(square(x)) + epsilon)`.
std::optional<double> epsilon_of_root(const Target& root, const Value& x) {
  if (root.node.op != "Sqrt" || !is_sum(root.before(0).node)) return {};
  const Target sum = root.before(0);
  const std::optional<int> varying = varying_input(sum);
  if (!varying) return {};
  const Target mean = sum.before(*varying);
  const bool is_power = mean.node.op == "Mean" && mean.before(0).node.op == "Square" &&
                        mean.before(0).node.inputs[0] == x &&
                        is_mean_of_rows(mean, mean.node.inputs[0]);
  return is_power ? sum.number(1 - *varying) : std::nullopt;
}

/// Whether this input has a number for each position along the last axis of the other.
bool is_row_of_other(const Target& t, int input) {
  const Shape& other = t.shape(1 - input);
  return other.rank() > 0 && other.back() > 0 && t.shape(input) == Shape{other.back()};
}

/// `bias` is empty if there is none.
std::optional<Wire> as_norm(const Target& quotient, const Wire& weights, const Name& bias) {
  if (quotient.node.op != "RealDiv" || quotient.dtype() != DType::kFloat32) return {};
  const std::optional<double> epsilon =
      epsilon_of_root(quotient.before(1), quotient.node.inputs[0]);
  if (!epsilon) return {};
  const Attrs attrs = {{"epsilon", *epsilon}};
  const Target centred = quotient.before(0);
  if (centred.node.op == "Sub" && is_mean_of_rows(centred.before(1), centred.node.inputs[0]))
    return quotient.add("LayerNormalization", {centred[0], quotient.plain(weights), bias}, attrs);
  if (!bias.empty() || !quotient.may_use_opset(23)) return {};
  return quotient.add("RMSNormalization", {quotient[0], quotient.plain(weights)}, attrs);
}

/// Passes remove weights that are all 1.
std::optional<Wire> as_unscaled_norm(const Target& quotient, const Name& bias) {
  const Shape& shape = quotient.shape();
  if (quotient.before(1).node.op != "Sqrt" || shape.rank() < 1 || shape.back() <= 0) return {};
  return as_norm(quotient, Wire(Tensor::of(std::vector<float>(shape.back(), 1))), bias);
}

std::optional<Wire> as_scaled_norm(const Target& scaled, const Name& bias) {
  if (scaled.node.op == "RealDiv") return as_unscaled_norm(scaled, bias);
  const std::optional<int> varying = scaled.node.op == "Mul" ? varying_input(scaled) : std::nullopt;
  if (!varying || !is_row_of_other(scaled, 1 - *varying)) return {};
  return as_norm(scaled.before(*varying), scaled.wire(1 - *varying), bias);
}

std::optional<Wire> as_biased_norm(const Target& sum) {
  const std::optional<int> varying = varying_input(sum);
  if (!varying || !is_row_of_other(sum, 1 - *varying)) return {};
  const std::string& scaling = sum.before(*varying).node.op;
  if (scaling != "Mul" && scaling != "RealDiv") return {};
  return as_scaled_norm(sum.before(*varying), sum[1 - *varying]);
}

/// A clip of `x * slope + offset` to [0, 1].
std::optional<Wire> as_hard_sigmoid(const Target& t) {
  if (t.dtype() != DType::kFloat32 || t.number(1) != 0 || t.number(2) != 1 ||
      !is_sum(t.before(0).node))
    return {};
  const Target sum = t.before(0);
  const Target product = sum.before(0);
  if (product.node.op != "Mul") return {};
  const auto slope = product.number(1);
  const auto offset = sum.number(1);
  if (!slope || !offset) return {};
  return Wire(t.add("HardSigmoid", {product.in_layout(0, product.layout())},
                    {{"alpha", *slope}, {"beta", *offset}}),
              product.layout());
}

/// `x < 0 ? x * slopes : x`, where the slopes do not make the result larger.
std::optional<Wire> as_parametric_relu(const Target& t) {
  const Target test = t.before(0);
  const Target product = t.before(1);
  const Value& x = t.node.inputs[2];
  if (test.node.op != "Less" || product.node.op != "Mul" || test.node.inputs[0] != x ||
      product.node.inputs[0] != x || test.number(1) != 0 || x.dtype() != DType::kFloat32 ||
      !x.shape().has_rank() || !product.wire(1).constant.has_value() || t.shape(1) != x.shape())
    return {};
  return Wire(t.add("PRelu", {t.in_layout(2, t.layout(2)), product.in_layout(1, t.layout(2))}),
              t.layout(2));
}

/// `fast` turns a GELU's division into a product, and runtimes know it only as a division.
std::optional<Wire> as_step_of_gelu(const Target& t) {
  const Target product = t.before(0);
  const std::optional<int> varying =
      product.node.op == "Mul" ? varying_input(product) : std::nullopt;
  const std::optional<double> factor = varying ? product.number(1 - *varying) : std::nullopt;
  if (!factor || t.dtype() != DType::kFloat32 || std::abs(*factor * std::numbers::sqrt2 - 1) > 1e-7)
    return {};
  const Dims& layout = product.layout(*varying);
  const Name quotient =
      t.add("Div", {product.in_layout(*varying, layout), t.scalar(t.dtype(), std::numbers::sqrt2)});
  return Wire(t.add("Erf", {quotient}), layout);
}

std::optional<Wire> as_global_pool(const Target& t) {
  const std::optional<Integers> axes = t.known(1);
  const Dims& layout = t.layout();
  if (!axes || !t.node.attr<bool>("keep_dims") || t.dtype() != DType::kFloat32 ||
      layout != to_channels_last(4) || !std::ranges::is_permutation(*axes, Integers{1, 2}))
    return {};
  return Wire(t.add("GlobalAveragePool", {t.in_layout(0, layout)}), layout);
}

}  // namespace

std::optional<Wire> spell_idiom(const Target& last) {
  const std::string& op = last.node.op;
  if (is_sum(last.node)) return as_biased_norm(last);
  if (op == "Mul" || op == "RealDiv") return as_scaled_norm(last, "");
  if (op == "ClipByValue") return as_hard_sigmoid(last);
  if (op == "SelectV2") return as_parametric_relu(last);
  if (op == "Erf") return as_step_of_gelu(last);
  return op == "Mean" ? as_global_pool(last) : std::nullopt;
}

}  // namespace headrace::onnx::exporting
