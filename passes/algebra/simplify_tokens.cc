#include <algorithm>

#include <headrace/shape_rules.h>

#include "passes/algebra/simplify.h"

// To split one string, TensorFlow's Python splits a batch of one, counts the tokens of each row,
// and cuts the first row out of all tokens. That takes twenty nodes, and gives all tokens.
namespace headrace {
namespace {

/// The input of a StridedSlice with these indices and masks, and steps of 1. Otherwise no value.
Value sliced_value(const Value& value, const Dims& begin, const Dims& end, int begin_mask,
                   int end_mask, int shrink_mask) {
  const Node* node = value.node;
  if (!node || node->op != "StridedSlice") return {};
  const auto has = [&](const char* mask, int bits) {
    return node->attr<std::int64_t>(mask) == bits;
  };
  const auto lists = [&](int input, const Dims& indices) {
    return node->inputs[input].shape().rank() == 1 && constant_dims(*node, input) == indices;
  };
  const bool is_match = lists(1, begin) && lists(2, end) &&
                        lists(3, Dims::filled(begin.size(), 1)) && has("begin_mask", begin_mask) &&
                        has("end_mask", end_mask) && has("shrink_axis_mask", shrink_mask) &&
                        has("ellipsis_mask", 0) && has("new_axis_mask", 0);
  return is_match ? node->inputs[0] : Value();
}

/// The `x` of `x[0]`.
Value source_of_first(const Value& value) { return sliced_value(value, {0}, {1}, 0, 0, 1); }

/// No value unless it comes from a node of this op with that many inputs.
Value operand_of(const Value& value, std::string_view op, std::size_t count, int input = 0) {
  const bool is_match = value.node && value.node->op == op && value.node->inputs.size() == count;
  return is_match ? value.node->inputs[input] : Value();
}

/// Whether it is computed from `source` and constants, in a few steps that cannot fail.
bool follows_safely(const Value& value, const Value& source, Simplifier& simplifier,
                    int steps = 6) {
  if (value == source || value.constant()) return true;
  const Node& node = *value.node;
  if (steps == 0 || node.inputs.empty() || node.has(kStateful)) return false;
  // The reductions and sizes among row numbers have no rule that says so.
  const bool is_safe =
      simplifier.cannot_fail(node) || node.op == "Size" ||
      (node.op == "Max" && node.inputs[0].shape().rank() == 1 && constant_dims(node, 1) == Dims{0});
  return is_safe && std::ranges::all_of(node.inputs, [&](const Value& input) {
           return follows_safely(input, source, simplifier, steps - 1);
         });
}

/// Whether the value is the number of tokens in each row of `split`, as `bincount` spells it.
bool counts_tokens(const Value& counts, const Node& split, Simplifier& simplifier) {
  Value ids = operand_of(counts, "DenseBincount", 3);
  if (!ids.node || counts.node->attr<bool>("binary_output") || ids.dtype() != DType::kInt32)
    return false;
  const Tensor* weights = counts.node->inputs[2].constant();
  if (!weights || weights->shape() != Shape{0}) return false;
  const Value rows = operand_of(ids, "Cast", 1);
  if (sliced_value(rows, {0, 0}, {0, 1}, 1, 1, 2) != split.output(0)) return false;
  // The number of bins is min(n, max(n, x)), for n rows.
  const Value bins = counts.node->inputs[1];
  const Value row_count = operand_of(bins, "Minimum", 2);
  const Value at_least = operand_of(bins, "Minimum", 2, 1);
  return source_of_first(operand_of(row_count, "Cast", 1)) == split.output(2) &&
         operand_of(at_least, "Maximum", 2) == row_count && bins.shape().is_scalar() &&
         follows_safely(at_least.node->inputs[1], rows, simplifier);
}

/// Whether `splits` is sure to be [0, n], for the n `tokens`.
bool has_one_row(const Value& tokens, const Value& splits, Simplifier& simplifier) {
  const Node& source = *tokens.node;
  if (source.op == "StringNGrams")
    return tokens.port == 0 && splits == source.output(1) && splits.shape() == Shape{2};
  if (!is_any_of(source, {"StringSplit", "StringSplitV2"}) || tokens.port != 1) return false;
  // A split takes only a vector, so one packed value is one string even if its shape is not known.
  const Value& texts = source.inputs[0];
  if (texts.shape() != Shape{1} && !operand_of(texts, "Pack", 1).node) return false;
  const Value ends = operand_of(splits, "ConcatV2", 3, 1);
  const Value counts = operand_of(ends, "Cumsum", 2);
  if (!counts.node || ends.node->attr<bool>("exclusive")) return false;
  const auto is_zero = [](const Value& value, const Shape& shape) {
    return value.shape() == shape && uniform_value(value) == 0;
  };
  return is_zero(splits.node->inputs[0], {1}) && is_zero(splits.node->inputs[2], {}) &&
         is_zero(ends.node->inputs[1], {}) && counts_tokens(counts, source, simplifier);
}

}  // namespace

Match simplify_tokens(const Node& node, Simplifier& simplifier) {
  if (node.op != "StridedSlice" || node.outputs[0].dtype != DType::kString) return {};
  for (const char* mask :
       {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
    if (node.attr<std::int64_t>(mask) != 0) return {};
  }
  const auto bound = [&](int input) {
    return source_of_first(operand_of(node.inputs[input], "Pack", 1));
  };
  const Value splits = sliced_value(bound(1), {0}, {-1}, 1, 0, 0);
  const bool is_first_row = splits.node && splits == sliced_value(bound(2), {1}, {0}, 0, 1, 0) &&
                            node.inputs[3].shape() == Shape{1} &&
                            uniform_value(node.inputs[3]) == 1;
  if (is_first_row && has_one_row(node.inputs[0], splits, simplifier)) return node.inputs[0];
  return {};
}

}  // namespace headrace
