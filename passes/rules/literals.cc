#include "passes/rules/literals.h"

#include <algorithm>
#include <cmath>

#include <headrace/dtype_sets.h>
#include <headrace/matching.h>

#include "passes/rules/operands.h"

namespace headrace {
namespace {

constexpr const char* kOtherValue = "has another value";

std::vector<double> sorted_axes(const Tensor& axes, const Shape& owner) {
  std::vector<double> numbers = as_doubles(axes);
  for (double& axis : numbers) axis += axis < 0 ? owner.rank() : 0;
  std::ranges::sort(numbers);
  return numbers;
}

const char* number_mismatch(double wanted, double found, DType dtype, bool is_loose) {
  if (!contains(kFloats | kHalves, dtype)) return wanted == found ? nullptr : kOtherValue;
  const double rounded = as_doubles(cast(Tensor::scalar(wanted), dtype))[0];
  if (rounded == found) {
    const bool is_other_zero = !is_loose && std::signbit(rounded) != std::signbit(found);
    return is_other_zero ? "is the other zero, and only one of them never turns -0 into +0"
                         : nullptr;
  }
  const bool is_close = std::abs(rounded - found) <= std::abs(found) * 0x1p-22;
  return is_loose && is_close && dtype == DType::kFloat32 && std::isfinite(found) ? nullptr
                                                                                  : kOtherValue;
}

}  // namespace

const char* literal_mismatch(const Tensor& literal, const Node& node, std::size_t input,
                             bool is_loose) {
  const Value& value = node.inputs[input];
  const Tensor* constant = value.constant();
  if (!constant || !contains(kReals | kHalves | kBools, constant->dtype()))
    return "is no real constant";
  if (const auto owner = owner_of_axes(*node.def, node.inputs.size(), input)) {
    const Shape& shape = node.inputs[*owner].shape();
    const bool fits =
        constant->rank() <= (node.def->fusion_role == FusionRole::kReduction ? 1 : literal.rank());
    return fits && sorted_axes(literal, shape) == sorted_axes(*constant, shape)
               ? nullptr
               : "lists other axes";
  }
  if (literal.rank() == 0 && node.has(kElementwise)) {
    const std::optional<double> number = uniform_value(value);
    if (!number) return kOtherValue;
    if (const char* mismatch =
            number_mismatch(as_doubles(literal)[0], *number, value.dtype(), is_loose))
      return mismatch;
    const auto covers = [&](const Value& other) {
      return &other != &value && !(other.constant() && uniform_value(other)) &&
             broadcasts_into(value.shape(), other.shape());
    };
    return constant->rank() == 0 || std::ranges::any_of(node.inputs, covers)
               ? nullptr
               : "may broadcast the other operand";
  }
  if (literal.shape() != constant->shape()) return "has another shape";
  const std::vector<double> wanted = as_doubles(literal);
  const std::vector<double> found = as_doubles(*constant);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (const char* mismatch = number_mismatch(wanted[i], found[i], value.dtype(), is_loose))
      return mismatch;
  }
  return nullptr;
}

}  // namespace headrace
