#pragma once

#include <headrace/shape.h>

// Ops that make a larger tensor by repeating values, or by filling in between them.
namespace headrace {

Shape tiled_shape(const Shape& input, const Dims& multiples);
/// Throws unless `input` broadcasts to exactly `target`.
void require_broadcast_to(const Shape& input, const Shape& target);
/// Where a OneHot of these indices puts its new axis.
int one_hot_axis(const Shape& indices, std::int64_t axis);

}  // namespace headrace
