#pragma once

#include <optional>
#include <string_view>

#include <headrace/node.h>

// What is known of an elementwise op besides its formula. The ops are in elementwise.h.
namespace headrace {

inline constexpr int kMaxOperands = 3;

/// What an op asks of its second operand, where that is an integer.
enum class IntegerRule : std::uint8_t { kAny, kNonZero, kNonNegative };

/// Throws unless the operand obeys the rule.
void check_operand(IntegerRule rule, const Tensor& operand);

/// For `Equal` and `NotEqual` as `==` and `!=` write them: the scalar result where shapes do not
/// broadcast. For other nodes that is an error.
std::optional<bool> result_on_mismatch(const Node& node);

struct ElementwiseOp {
  /// A float attribute that the formula takes as its last operand.
  struct Parameter {
    const char* name = nullptr;
    float default_value = 0;
  };

  const char* name;
  const char* signature;
  double ns_per_float = 0.15;  // in cache, on one core
  IntegerRule rule = IntegerRule::kAny;
  Parameter parameter = {};
  /// To its first operand and to the others, where that is not what `OpDef` takes by default.
  std::optional<Sensitivity> first = {};
  std::optional<Sensitivity> rest = {};
  bool commutes = false;
};

constexpr ElementwiseOp commutative(ElementwiseOp op) {
  op.commutes = true;
  return op;
}

constexpr ElementwiseOp sensitive(Sensitivity first, Sensitivity rest, ElementwiseOp op) {
  op.first = first;
  op.rest = rest;
  return op;
}

/// Null unless elementwise.h defines the op.
const ElementwiseOp* find_elementwise_op(std::string_view name);

/// The scalar that follows the node's inputs as an operand, or no value if there is none.
Tensor parameter_operand(const Node& node);

/// In place of a formula: a function of the C maths library, by its name there.
struct LibraryFunction {
  std::string_view name;
};

/// Marks the formula of a binary op that is used enough to be worth further forms of its loop.
template <class Formula>
struct Common : Formula {};
template <class Formula>
Common(Formula) -> Common<Formula>;

}  // namespace headrace
