#include "workbench/inputs/landmarks.h"

#include <cmath>

#include <headrace/fusion_role.h>
#include <headrace/matching.h>

#include "workbench/check/behavior.h"

namespace headrace::workbench {
namespace {

bool may_take_a_size(const Node* node) {
  if (std::ranges::count(node->outputs, DType::kVariant, &Type::dtype) > 0) return true;
  const bool takes_integers = std::ranges::any_of(node->inputs, [](const Value& input) {
    return contains(kInts, input.dtype()) && !input.constant();
  });
  if (!takes_integers || node->has(kForwardsInput) || fusability(*node).role != FusionRole::kNone)
    return false;
  return node->has(kUnbounded) || std::ranges::any_of(node->outputs, [](const Type& type) {
           return !type.shape.is_fully_known();
         });
}

bool compares(const Node& node) {
  return is_any_of(node, {"Maximum", "Minimum", "ClipByValue"}) ||
         (node.has(kElementwise) && node.outputs[0].dtype == DType::kBool);
}

std::vector<double> small_constant_values(const Value& value) {
  constexpr std::int64_t kMostElements = 8;
  const Tensor* constant = value.constant();
  if (!constant || constant->size() > kMostElements || !contains(kReals | kHalves, value.dtype()))
    return {};
  std::vector<double> values = as_doubles(*constant);
  std::erase_if(values, [](double x) { return !std::isfinite(x); });
  return values;
}

template <class T>
void sort_without_repeats(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace

Landmarks::Landmarks(const Module& module) {
  constexpr double kLargestSize = 1e6;
  has_node(module, [&](const Node* node) {
    takes_sizes = takes_sizes || may_take_a_size(node);
    const bool computes = node->def->fusion_role != FusionRole::kNone && node->op != "Cast";
    computes_in_float16 |= computes && node->outputs[0].dtype == DType::kFloat16;
    for (const Value& input : node->inputs) {
      const bool is_operand = node->has(kElementwise);
      for (const double value : small_constant_values(input)) {
        if (is_operand) constants.push_back(value);
        if (is_operand && compares(*node)) thresholds.push_back(value);
        if (contains(kInts, input.dtype()) && value > 1 && value <= kLargestSize)
          sizes.push_back(static_cast<std::int64_t>(value));
      }
    }
    if (node->op == "Relu6") thresholds.push_back(6);
    for (const Type& output : node->outputs)
      sizes.insert(sizes.end(), output.shape.begin(), output.shape.end());
    for (const auto& [name, attr] : node->attrs) {
      if (const auto* number = attr.get_if<float>(); number && std::isfinite(*number))
        constants.push_back(*number);
      if (const auto* shape = attr.get_if<Shape>())
        sizes.insert(sizes.end(), shape->begin(), shape->end());
    }
    return false;
  });
  std::erase_if(sizes, [](std::int64_t size) { return size < 2; });
  sort_without_repeats(constants);
  sort_without_repeats(thresholds);
  sort_without_repeats(sizes);
}

}  // namespace headrace::workbench
