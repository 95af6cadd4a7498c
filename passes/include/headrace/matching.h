#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>

#include <headrace/pattern.h>

// Helpers for a pass that matches a node and its operands.
namespace headrace {

bool is_any_of(const Node& node, std::initializer_list<std::string_view> ops);
inline bool is_addition(const Node& node) { return is_any_of(node, {"Add", "AddV2"}); }
inline bool is_division(const Node& node) { return is_any_of(node, {"Div", "RealDiv"}); }

/// The number in every element of a real or bool constant that is not empty. Zero keeps its sign.
std::optional<double> uniform_value(const Value& value);

/// Whether broadcasting `other` against `shape` is sure to succeed and to give `shape`.
bool broadcasts_into(const Shape& other, const Shape& shape);

/// A Transpose's constant permutation, with no negative axes. Nothing for any other node.
std::optional<Dims> fixed_permutation(const Node& node);

/// Infinite where the shape is not fully known.
double static_byte_size(const Type& type);

/// Whether a constant of a floating-point dtype has no infinity and no NaN.
bool is_all_finite(const Tensor& tensor);

/// What `op` makes of constants, by its real kernel.
Tensor computed(Rewriter& rewriter, const PassContext& context, const std::string& op,
                const std::vector<Tensor>& inputs);

/// Gives up on a rewrite from deep inside it, by throwing an Error.
[[noreturn]] inline void refuse(std::string reason) {
  throw Error(ErrorCode::kInvalidArgument, std::move(reason));
}

/// Acts on a rule's answer for `node`. Returns whether that was a replacement. An Error from the
/// rule means that the node is bound to fail, which is left to the run.
bool apply_rule(Rewriter& rewriter, const Node& node, const std::function<Match()>& rule);

/// Whether the program can see the sign and payload of a NaN that the node gives. An exact pass
/// that may change those must leave it alone, and this has then said so.
bool declines_for_nan_bits(Rewriter& rewriter, const PassContext& context, const Node& node);

/// As `apply_rule`, for a rule that changes how the node's result is rounded. It declines where
/// the program would magnify that, as a floor or a logarithm does.
void apply_inexact_rule(Rewriter& rewriter, const PassContext& context, const Node& node,
                        const std::function<Match()>& rule);

/// The guard of `apply_inexact_rule`, for a rewrite that replaces more than the node. If it is
/// true, it has said why.
bool declines_for_rounding(Rewriter& rewriter, const PassContext& context, const Node& node);

}  // namespace headrace
