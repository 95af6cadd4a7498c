#pragma once

#include <array>

#include <headrace/builder.h>

#include "ops/nn/attention.h"

// The composites that read the factors of a product through transposes, and the parts of their
// formulas.
namespace headrace {

/// The attributes of a `_Product`: a matrix product, and then perhaps a bias and an activation.
struct FusedProduct {
  static constexpr int kBias = 2;  // the input after the factors

  enum class Activation : std::uint8_t { kNone, kRelu, kGelu };
  static constexpr std::array<std::string_view, 3> kActivationNames = {"None", "Relu", "Gelu"};

  /// Throws unless the attributes fit each other and the inputs.
  explicit FusedProduct(const Node& node);

  std::array<Dims, 2> factor_axes;  // each factor is first transposed by these
  Dims result_axes;                 // and the result at last
  bool has_bias;
  Activation activation;
};

/// GELU here is `x / 2 * (1 + tanh(kGeluScale * (x + kGeluCubic * x^3)))`.
inline constexpr double kGeluScale = 0.7978845608028654;  // the root of 2 / pi
inline constexpr double kGeluCubic = 0.044715;

/// An attribute that is a permutation of two axes or more.
Dims matrix_axes(const Node& node, const char* attr);
/// `x` transposed, unless no axis moves.
Expr in_order(const Expr& x, const Dims& axes);

Expr activated(const Expr& x, FusedProduct::Activation activation);
Expr after_steps(const Attention& attention, Expr scores, std::span<const Expr> operands);

}  // namespace headrace
