#include "ops/shapes/schemas.h"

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

std::optional<Dims> constant_dims(const Node& node, int input) {
  const Tensor* constant = node.inputs[input].constant();
  return constant ? std::optional(to_dims(*constant)) : std::nullopt;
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
