#pragma once

#include <headrace/shape_rules.h>

// The rules that op families share.
namespace headrace {

inline bool always(const Node& /*node*/) { return true; }
inline double no_cost(const Node& /*node*/) { return 0; }
inline Shape scalar_shape(const Node& /*node*/) { return {}; }
inline Sensitivity at_a_step(const Node& /*node*/, int /*input*/) { return Sensitivity::kStep; }

/// An op that treats each item of its first input alone.
OpDef itemwise_op(std::string name, std::string_view signature, unsigned traits = 0);
/// Adds the attributes of a StridedSlice.
OpDef with_slice_masks(OpDef def);

/// For an op that reduces its first input along the axes in its second, and has `keep_dims`.
Shape reduction_shape(const Node& node);

/// What is known of the shape that an input lists, where that is not a constant. With `reshaped`,
/// it may have a -1 for what is left of that value's size.
Shape computed_shape(const Value& sizes, const Value* reshaped = nullptr);

/// Which of `choices` a string attribute holds, as the enum that lists them in that order.
int position_of_choice(const Node& node, std::string_view name,
                       std::initializer_list<std::string_view> choices);
template <class Enum>
Enum choice_attr(const Node& node, std::string_view name,
                 std::initializer_list<std::string_view> choices) {
  return static_cast<Enum>(position_of_choice(node, name, choices));
}

/// The shapes that an attribute states.
Shape shape_attr(const Node& node, std::string_view name);
std::vector<Shape> output_shapes_attr(const Node& node);

}  // namespace headrace
