#include "ops/shapes/schemas.h"

#include <fmt/ranges.h>

#include <headrace/batching.h>
#include <headrace/symbolic_shapes.h>

#include "core/elements.h"
#include "core/fail.h"

namespace headrace {
namespace {

Shape checked(const Shape& shape) {
  if (std::ranges::any_of(shape, [](std::int64_t dim) { return dim < kUnknownDim; })) {
    reject("shape {} has a negative dimension", to_string(shape));
  }
  return shape;
}

}  // namespace

OpDef itemwise_op(std::string name, std::string_view signature, unsigned traits) {
  return OpDef(std::move(name), signature, traits)
      .shape(first_input_shape)
      .batches(batch_each_item);
}

OpDef with_slice_masks(OpDef def) {
  for (const char* mask :
       {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"})
    def.attr(mask, 0);
  return def;
}

std::optional<Dims> constant_dims(const Node& node, int input) {
  const Tensor* constant = node.inputs[input].constant();
  return constant ? std::optional(to_dims(*constant)) : std::nullopt;
}

Shape computed_shape(const Value& sizes, const Value* reshaped) {
  const std::int64_t length = sizes.shape().num_elements();
  if (length < 0) return Shape::unknown();
  Shape shape = Shape::of_rank(length);
  // Each node is inferred by itself, so the search must have a bound for a graph to take linear
  // time.
  SymbolicShapes symbolic(64);
  const std::optional<IndexValues>& listed = symbolic.values_of(sizes);
  if (!listed) return shape;
  const auto entries = reshaped ? symbolic.reshaped(*reshaped, *listed) : listed->entries;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (entries[axis] && entries[axis]->is_number() && entries[axis]->factor >= 0)
      shape[axis] = entries[axis]->factor;
  }
  return shape;
}

int position_of_choice(const Node& node, std::string_view name,
                       std::initializer_list<std::string_view> choices) {
  const auto& given = node.attr<std::string>(name);
  const auto* const found = std::ranges::find(choices, given);
  if (found == choices.end())
    reject("{} is '{}', but must be one of {}", name, given,
           fmt::join(choices.begin(), choices.end(), ", "));
  return static_cast<int>(found - choices.begin());
}

Shape shape_attr(const Node& node, std::string_view name) {
  return checked(node.attr<Shape>(name));
}

std::vector<Shape> output_shapes_attr(const Node& node) {
  std::vector<Shape> shapes = node.list_attr<Shape>("output_shapes");
  std::ranges::for_each(shapes, checked);
  return shapes;
}

}  // namespace headrace
