#include <cmath>
#include <numbers>

#include <headrace/shape_rules.h>

#include "formats/onnx/import/lowerings.h"

namespace headrace::onnx::importing {
namespace {

Expr hard_sigmoid(const Expr& x, double slope, double offset) {
  return op("ClipByValue", {x * slope + offset, like(x, 0), like(x, 1)});
}

Expr scaled_elu(const Expr& x, float alpha) {
  const Expr elu = op("Elu", {x});
  return alpha == 1 ? elu : select(x < 0, elu * alpha, x);
}

Expr swish(const Expr& x, float alpha) { return x * op("Sigmoid", {alpha == 1 ? x : x * alpha}); }

/// In the order in which PyTorch spells it, which other runtimes know in an export.
Expr gelu(Source& node, const Expr& x) {
  const bool is_exact = node.choice("approximate", {"none", "tanh"}) == "none";
  const Expr step =
      is_exact
          ? op("Erf", {op("RealDiv", {x, like(x, std::numbers::sqrt2)})})
          : op("Tanh", {(x + op("Square", {x}) * x * 0.044715) * std::sqrt(2 / std::numbers::pi)});
  return x * (step + 1) * 0.5;
}

/// 16-bit floats would lose most of their digits in these formulas.
template <class Formula>
Lowering in_float32(const Formula& formula) {
  return [formula](Source& node) {
    const DType dtype = node[0].dtype();
    return cast_to(formula(node, cast_to(node[0], widened(dtype))), dtype);
  };
}

Outputs lower_shrink(Source& node) {
  const Expr x = node[0];
  const Expr real = contains(kInts, x.dtype()) ? cast_to(x, DType::kFloat64) : x;
  const float bias = node.real("bias", 0);
  const float limit = node.real("lambd", 0.5);
  return cast_to(
      select(real < -limit, real + bias, select(real > limit, real - bias, zero_like(real))),
      x.dtype());
}

using RowFunction = Expr (*)(const Expr&);

Expr hardmax_of_rows(const Expr& x) {
  // ArgMax refuses an empty row.
  const bool may_be_empty = x.shape().rank() > 0 && x.shape().back() <= 0;
  const Expr rows =
      may_be_empty ? pad_along(x, -1, 0, 1, like(x, -std::numeric_limits<double>::infinity())) : x;
  const Expr largest = unsqueeze(op("ArgMax", {rows, Size(-1).on(x.builder())}), -1);
  return cast_to(largest == iota(x.builder(), size_along(x, -1)), x.dtype());
}

Outputs along_one_axis(Source& node, RowFunction function) {
  const std::int64_t axis = node.integer("axis", -1);
  return move_axis(function(move_axis(node[0], axis, -1)), -1, axis);
}

/// Before opset 13, all axes from `axis` on are one row.
Outputs over_later_axes(Source& node, RowFunction function) {
  const Expr x = node[0];
  const std::int64_t given = node.integer("axis", 1);
  if (given == -1 || normalize_axis(given, rank_of(x)) == rank_of(x) - 1) return function(x);
  const int axis = normalize_axis(given, rank_of(x));
  return reshape(
      function(reshape(x, {product_of(sizes_of(x, 0, axis)), product_of(sizes_of(x, axis))})),
      sizes_of(x));
}

}  // namespace

void add_activation_lowerings(Lowerings& table) {
  for (const char* same : {"Relu", "Sigmoid", "Softplus", "Softsign"})
    table.add(same, [same](Source& node) { return op(same, {node[0]}); });
  table.add("LeakyRelu", [](Source& node) {
    return op("LeakyRelu", {node[0]}, {{"alpha", node.real("alpha", 0.01)}});
  });
  table.add("PRelu", [](Source& node) { return select(node[0] < 0, node[0] * node[1], node[0]); });
  table.add("ThresholdedRelu", [](Source& node) {
    return select(node[0] > node.real("alpha", 1), node[0], zero_like(node[0]));
  });
  table.add("Elu", [](Source& node) { return scaled_elu(node[0], node.real("alpha", 1)); });
  table.add("Selu", in_float32([](Source& node, const Expr& x) {
              return scaled_elu(x, node.real("alpha", 1.67326319)) * node.real("gamma", 1.05070102);
            }));
  table.add("Celu", in_float32([](Source& node, const Expr& x) {
              const float alpha = node.real("alpha", 1);
              return alpha > 0
                         ? op("Elu", {x / alpha}) * alpha
                         : op("Relu", {x}) + minimum(op("Expm1", {x / alpha}) * alpha, like(x, 0));
            }));
  table.add("HardSigmoid", [](Source& node) {
    return hard_sigmoid(node[0], node.real("alpha", 0.2), node.real("beta", 0.5));
  });
  table.add("HardSwish",
            [](Source& node) { return node[0] * hard_sigmoid(node[0], 1.0 / 6, 0.5); });
  table.add("Mish", [](Source& node) { return node[0] * op("Tanh", {op("Softplus", {node[0]})}); });
  table.add("Swish", [](Source& node) { return swish(node[0], node.real("alpha", 1)); });
  table.add("SwiGLU", [](Source& node) { return swish(node[0], node.real("alpha", 1)) * node[1]; });
  table.add("Gelu", in_float32(gelu));
  table.add("GeGLU", in_float32([](Source& node, const Expr& x) {
              return gelu(node, x) * cast_to(node[1], x.dtype());
            }));
  table.add("Shrink", lower_shrink);
  const auto add_row_op = [&](const char* name, RowFunction function) {
    table.add(name, [function](Source& node) { return over_later_axes(node, function); });
    table.add(name, [function](Source& node) { return along_one_axis(node, function); }, 13);
  };
  add_row_op("Softmax", [](const Expr& x) { return op("Softmax", {x}); });
  add_row_op("LogSoftmax", [](const Expr& x) { return op("LogSoftmax", {x}); });
  add_row_op("Hardmax", hardmax_of_rows);
}

}  // namespace headrace::onnx::importing
