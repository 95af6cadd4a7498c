#pragma once

#include <headrace/node.h>

// The ranges that quantization ops are given, for inference and kernels alike.
namespace headrace {

/// An `axis` of this value means one range for the whole tensor.
inline constexpr std::int64_t kOneRange = -1;

/// A scalar, or a vector with an element for each position along `axis`.
Shape range_shape(const Shape& input, std::int64_t axis);
/// The same, but throws unless both ends of the range have that shape.
Shape checked_range_shape(const Shape& input, std::int64_t axis, const Shape& low,
                          const Shape& high);

/// The axis that the ranges of a FakeQuant op go along.
std::int64_t fake_quant_axis(bool is_per_channel, const Shape& input);

}  // namespace headrace
