#include <algorithm>
#include <cmath>

#include <headrace/matching.h>
#include <headrace/shape_rules.h>

#include "core/cast.h"
#include "core/dispatch.h"
#include "core/elements.h"

namespace headrace {

bool is_any_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, node.op) != ops.end();
}

std::optional<double> uniform_value(const Value& value) {
  const Tensor* tensor = value.constant();
  if (!tensor || !contains(kReals | kHalves | kBools, tensor->dtype()) ||
      (tensor->size() != 1 && !is_uniform(*tensor)))
    return std::nullopt;
  double first = 0;
  cast_elements(tensor->dtype(), tensor->data(), DType::kFloat64, &first, 1);
  return first;
}

bool broadcasts_into(const Shape& other, const Shape& shape) {
  if (!other.is_fully_known() || other.rank() > shape.rank()) return false;
  for (int axis = 0; axis < other.rank(); ++axis) {
    if (other[axis] != 1 && other[axis] != shape[shape.rank() - other.rank() + axis]) return false;
  }
  return true;
}

std::optional<Dims> fixed_permutation(const Node& node) {
  if (node.op != "Transpose" || node.inputs[1].shape().rank() != 1) return std::nullopt;
  std::optional<Dims> axes;
  const bool is_valid = succeeds([&] {
    axes = constant_dims(node, 1);
    if (!axes) return;
    transposed_shape(node.inputs[0].shape(), *axes);
    for (std::int64_t& axis : *axes) axis = normalize_axis(axis, axes->size());
  });
  return is_valid ? axes : std::nullopt;
}

double static_byte_size(const Type& type) {
  if (!type.shape.is_fully_known()) return std::numeric_limits<double>::infinity();
  auto bytes = static_cast<double>(size_of(type.dtype));
  for (const std::int64_t dim : type.shape) bytes *= static_cast<double>(dim);
  return bytes;
}

bool is_all_finite(const Tensor& tensor) {
  const Tensor wide = cast(tensor, widened(tensor.dtype()));
  return dispatch(kFloats, wide.dtype(), [&]<class T>() {
    return std::ranges::all_of(wide.values<T>(), [](T value) { return std::isfinite(value); });
  });
}

Tensor computed(Rewriter& rewriter, const PassContext& context, const std::string& op,
                const std::vector<Tensor>& inputs) {
  // Nothing comes to use these nodes, so the Rewriter drops them again.
  std::vector<Value> constants;
  constants.reserve(inputs.size());
  for (const Tensor& input : inputs) constants.push_back(rewriter.constant(input));
  return context.evaluate(*rewriter.add(op, constants).node, inputs)[0];
}

namespace {

/// Only its readers state the dtype of an unknown op's output, and a rule's new nodes do not.
bool forgets_dtype(const Node& node, const Match& match) {
  std::span<const Value> values;
  if (const auto* one = std::get_if<Value>(&match)) values = {one, 1};
  if (const auto* many = std::get_if<std::vector<Value>>(&match)) values = *many;
  for (std::size_t i = 0; i < std::min(values.size(), node.outputs.size()); ++i) {
    if (values[i].node && values[i].dtype() == DType::kUnknown &&
        node.outputs[i].dtype != DType::kUnknown)
      return true;
  }
  return false;
}

}  // namespace

bool apply_rule(Rewriter& rewriter, const Node& node, const std::function<Match()>& rule) {
  Match match;
  try {
    match = rule();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kNotFound) throw;  // a misspelt op, which is the rule's fault
    match = Decline{fmt::format("it is bound to fail: {}", error.what())};
  }
  if (forgets_dtype(node, match)) match = Decline{"an operand comes from an unknown op"};
  if (const auto* decline = std::get_if<Decline>(&match)) rewriter.decline(node, decline->reason);
  if (const auto* value = std::get_if<Value>(&match)) {
    rewriter.replace(node, *value);
  } else if (const auto* values = std::get_if<std::vector<Value>>(&match)) {
    rewriter.replace(node, *values);
  } else {
    return false;
  }
  return true;
}

}  // namespace headrace
