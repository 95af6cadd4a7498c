#pragma once

#include <array>
#include <string>
#include <tuple>

#include <fmt/format.h>

#include "ops/state/optimizer_operands.h"

namespace headrace::cuda {

/// A number whose arithmetic spells an expression of device code. The compiler finds the parts that
/// repeat.
struct Spelled {
  Spelled() = default;
  explicit Spelled(std::string expression) : text(std::move(expression)) {}
  explicit Spelled(int number) : text(fmt::format("Wide({})", number)) {}

  friend Spelled operator+(const Spelled& x, const Spelled& y) { return x.with('+', y); }
  friend Spelled operator-(const Spelled& x, const Spelled& y) { return x.with('-', y); }
  friend Spelled operator*(const Spelled& x, const Spelled& y) { return x.with('*', y); }
  friend Spelled operator/(const Spelled& x, const Spelled& y) { return x.with('/', y); }
  friend Spelled sqrt(const Spelled& x) { return Spelled(fmt::format("sqrt({})", x.text)); }
  void operator+=(const Spelled& y) { *this = *this + y; }
  void operator-=(const Spelled& y) { *this = *this - y; }

  Spelled with(char symbol, const Spelled& y) const {
    return Spelled(fmt::format("({} {} {})", text, symbol, y.text));
  }

  std::string text;
};

/// For each variable of an op, the first that is the same one.
using VariableAliases = std::array<int, kMostOptimizerVariables>;

/// What optimizer.cuh needs to come after, besides `real_definitions`.
template <template <class> class Rule>
std::string optimizer_definitions(bool option, const VariableAliases& aliases) {
  constexpr std::size_t kVariables = Rule<Spelled>::kVariables;
  std::array<Spelled, Rule<Spelled>::kScalars> scalars;
  for (std::size_t i = 0; i < scalars.size(); ++i) scalars[i].text = fmt::format("scalars[{}]", i);
  std::array<Spelled, kVariables> values;
  std::array<Spelled*, kVariables> variables{};
  for (std::size_t k = 0; k < kVariables; ++k) {
    values[k].text = fmt::format("before[{}]", k);
    variables[k] = &values[aliases[k]];
  }
  const Rule<Spelled> rule(scalars.data(), option);
  std::apply([&](auto*... variable) { rule(Spelled("gradient"), *variable...); }, variables);
  std::string body;
  for (std::size_t k = 0; k < kVariables; ++k)
    body += fmt::format("  after[{}] = {};\n", k, variables[k]->text);
  return fmt::format(
      "constexpr int kVariables = {}, kScalars = {};\n__device__ inline void apply_rule("
      "const Wide* scalars, Wide gradient, const Wide* before, Wide* after) {{\n{}}}\n",
      kVariables, scalars.size(), body);
}

}  // namespace headrace::cuda
