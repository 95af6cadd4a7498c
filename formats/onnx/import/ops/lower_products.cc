#include "formats/onnx/import/lowerings.h"
#include "formats/onnx/import/ops/products.h"

namespace headrace::onnx::importing {
namespace {

/// Integers are scaled as reals, and then rounded toward zero.
Expr scaled_by(const Expr& x, float factor, bool as_real) {
  const Expr operand = as_real ? cast_to(x, DType::kFloat64) : x;
  return factor == 1 ? operand : operand * like(operand, factor);
}

Outputs lower_gemm(Source& node) {
  const Expr a = node.opset() < 29 ? with_rank(node[0], 2) : node[0];
  const Expr b = with_rank(node[1], 2);
  const bool transposes_a = node.flag("transA") && rank_of(a) > 1;
  const bool transposes_b = node.flag("transB");
  const Expr product =
      rank_of(a) == 2
          ? op("MatMul", {a, b}, {{"transpose_a", transposes_a}, {"transpose_b", transposes_b}})
          : matmul(transposes_a ? move_axis(a, -1, -2) : a,
                   transposes_b ? transpose(b, {1, 0}) : b);
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  const bool as_real = contains(kInts, a.dtype()) && (alpha != 1 || beta != 1);
  Expr result = scaled_by(product, alpha, as_real);
  if (const std::optional<Expr> c = node.optional(2); c && beta != 0) {
    const bool is_bias = rank_of(result) == 2 && c->shape().is_fully_known() &&
                         c->shape() == Shape{result.shape()[1]};
    result = op(is_bias ? "BiasAdd" : "AddV2", {result, scaled_by(*c, beta, as_real)});
  }
  return cast_to(result, a.dtype());
}

/// Without an arrow, the output has the labels that occur once, in order.
std::string explicit_equation(std::string equation) {
  std::erase(equation, ' ');
  if (equation.find("->") != std::string::npos) return equation;
  std::string output = equation.find("...") != std::string::npos ? "..." : "";
  for (const char label : std::set(equation.begin(), equation.end())) {
    if (label != ',' && label != '.' && std::ranges::count(equation, label) == 1) output += label;
  }
  return equation + "->" + output;
}

/// Ours takes two operands at a time. Each step keeps the labels that a later one needs.
Outputs lower_einsum(Source& node) {
  const std::string equation = explicit_equation(node.text("equation"));
  Expr result = node[0];
  if (node.input_count() == 1) return op("Einsum", {result}, {{"equation", equation}});
  std::string rest = equation;
  for (int next = 1; next + 1 < node.input_count(); ++next) {
    const std::size_t comma = rest.find(',', rest.find(',') + 1);
    if (comma == std::string::npos) reject("'{}' has too few operands", equation);
    const std::string pair = rest.substr(0, comma);
    rest.erase(0, comma);
    std::string kept = pair.find("...") != std::string::npos ? "..." : "";
    for (const char label : std::set(pair.begin(), pair.end())) {
      if (label != ',' && label != '.' && rest.find(label) != std::string::npos) kept += label;
    }
    result = op("Einsum", {result, node[next]}, {{"equation", fmt::format("{}->{}", pair, kept)}});
    rest.insert(0, kept);
  }
  return op("Einsum", {result, node[node.input_count() - 1]}, {{"equation", rest}});
}

Outputs lower_grouped_matmul(Source& node) {
  const Expr groups = with_rank(node[2], 2);
  const Expr rows = unsqueeze(unsqueeze(with_rank(node[0], 2), 1), 1);
  const Expr product = squeeze(op("BatchMatMulV2", {rows, gather(with_rank(node[1], 3), groups, 0)},
                                  {{"adj_y", node.flag("transB")}}),
                               {2});
  const std::optional<Expr> bias = node.optional(3);
  return bias ? product + gather(*bias, groups, 0) : product;
}

/// Only a run tells whether an operand is a vector, which gains an axis that the result loses.
Expr matmul_of_unknown_ranks(const Expr& a, const Expr& b) {
  const auto is_vector = [](const Expr& x) {
    const Expr rank = op("Rank", {x});
    return Size(cast_to(rank == like(rank, 1), DType::kInt64));
  };
  const auto ones = [&](const Size& count) { return filled({count}, Size(1).on(a.builder())); };
  const Size is_row = is_vector(a);
  const Size is_column = is_vector(b);
  const Expr product = op("BatchMatMulV2", {reshape(a, concat({ones(is_row), shape_of(a)}, 0)),
                                            reshape(b, concat({shape_of(b), ones(is_column)}, 0))});
  const Expr sizes = shape_of(product);
  const Size rank = size_along(sizes, 0);
  return reshape(product, concat({slice_along(sizes, 0, 0, rank - 1 - is_row),
                                  slice_along(sizes, 0, rank - 1, rank - is_column)},
                                 0));
}

}  // namespace

Expr matmul(const Expr& a, const Expr& b) {
  if (a.shape().rank() == 2 && b.shape().rank() == 2) return op("MatMul", {a, b});
  if (b.shape().rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), {-1});
  const bool may_be_row = a.shape().rank() == 1 || (!a.shape().has_rank() && b.shape().rank() == 2);
  if (!b.shape().has_rank() || (!may_be_row && !a.shape().has_rank()))
    return matmul_of_unknown_ranks(a, b);
  return may_be_row ? squeeze(op("BatchMatMulV2", {unsqueeze(a, -2), b}), {-2})
                    : op("BatchMatMulV2", {a, b});
}

void add_product_lowerings(Lowerings& table) {
  table.add("MatMul", [](Source& node) { return matmul(node[0], node[1]); });
  table.add("Gemm", lower_gemm);
  table.add("Einsum", lower_einsum);
  table.add("GroupedMatMul", lower_grouped_matmul);
  table.add("Det", [](Source& node) { return op("MatrixDeterminant", {node[0]}); });
}

}  // namespace headrace::onnx::importing
