#include "passes/support/gelu.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <headrace/fusion.h>
#include <headrace/matching.h>

#include "ops/nn/fused_products.h"

namespace headrace {
namespace {

/// Coefficients, by the powers of x and of GELU's tanh.
using GeluPolynomial = std::map<std::pair<int, int>, double>;
using GeluSteps = std::map<const Node*, GeluPolynomial>;

bool is_near_polynomial(const GeluPolynomial& given, const GeluPolynomial& wanted) {
  constexpr double kTolerance = 1e-6;  // a few roundings of a float
  return std::ranges::equal(given, wanted, [](const auto& a, const auto& b) {
    return a.first == b.first && std::abs(a.second - b.second) <= kTolerance * b.second;
  });
}

GeluPolynomial polynomial_product(const GeluPolynomial& a, const GeluPolynomial& b) {
  GeluPolynomial product;
  for (const auto& [p, x] : a) {
    for (const auto& [q, y] : b) product[{p.first + q.first, p.second + q.second}] += x * y;
  }
  return product;
}

/// Nothing unless it is arithmetic on the steps so far and on single numbers.
std::optional<GeluPolynomial> polynomial_of(const Node& node, const GeluSteps& steps) {
  constexpr std::size_t kMostTerms = 2;
  if (node.has(kUnknownOp) || is_kept_unfused(node)) return std::nullopt;
  std::vector<GeluPolynomial> in;
  for (const Value& input : node.inputs) {
    if (const auto step = steps.find(input.node); step != steps.end()) {
      in.push_back(step->second);
      continue;
    }
    const bool is_single = input.shape().num_elements() == 1 && input.shape().rank() <= 2;
    const std::optional<double> number = is_single ? uniform_value(input) : std::nullopt;
    if (!number) return std::nullopt;
    in.push_back({{{0, 0}, *number}});
  }
  GeluPolynomial result;
  if (is_addition(node)) {
    result = in[0];
    for (const auto& [powers, coefficient] : in[1]) result[powers] += coefficient;
  } else if (is_any_of(node, {"Mul", "Square"})) {
    result = polynomial_product(in.front(), in.back());
  } else if (node.op == "Pow" && in[1] == GeluPolynomial{{{0, 0}, 3}}) {
    result = polynomial_product(polynomial_product(in[0], in[0]), in[0]);
  } else if (node.op == "Tanh" &&
             is_near_polynomial(in[0], {{{1, 0}, kGeluScale}, {{3, 0}, kGeluScale * kGeluCubic}})) {
    result[{0, 1}] = 1;
  }
  return result.empty() || result.size() > kMostTerms ? std::nullopt : std::optional(result);
}

}  // namespace

const Node* tanh_gelu_of(const Graph& graph, const Node& x) {
  constexpr std::size_t kMostSteps = 16;
  GeluSteps steps = {{&x, {{{1, 0}, 1}}}};
  std::vector order = {&x};
  for (std::size_t next = 0; next < order.size() && order.size() < kMostSteps; ++next) {
    for (const Use& use : graph.uses(*order[next])) {
      if (use.input == kControlPort) return nullptr;
      if (steps.contains(use.consumer)) continue;
      const std::optional<GeluPolynomial> value = polynomial_of(*use.consumer, steps);
      if (!value) continue;
      steps.emplace(use.consumer, *value);
      if (is_near_polynomial(*value, {{{1, 0}, 0.5}, {{1, 1}, 0.5}})) {
        const auto is_inner = [&](const Use& other) { return steps.contains(other.consumer); };
        const auto is_private = [&](const Node* step) {
          return std::ranges::all_of(graph.uses(*step), is_inner);
        };
        return std::ranges::all_of(order, is_private) ? use.consumer : nullptr;
      }
      order.push_back(use.consumer);
    }
  }
  return nullptr;
}

}  // namespace headrace
