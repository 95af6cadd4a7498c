#pragma once

#include <optional>
#include <span>
#include <string_view>

#include <headrace/node.h>

// Shape arithmetic for an op's shape rule, a kernel or a pass. Dimensions and ranks may be unknown,
// and each function throws if no run could succeed.
namespace headrace {

inline Shape first_input_shape(const Node& node) { return node.inputs[0].shape(); }

/// The axes or sizes in an input, if it is a constant.
std::optional<Dims> constant_dims(const Node& node, int input);

/// From [-rank, rank) to [0, rank).
int normalize_axis(std::int64_t axis, int rank);
void require_rank(const Shape& shape, int rank, std::string_view what);
/// For the few inputs where TensorFlow's kernel also takes a scalar in the shape [1].
void require_lenient_scalar(const Shape& shape, std::string_view what);

/// What holds of a value that has one shape or the other.
Shape common_shape(Shape shape, const Shape& other);
Shape broadcast_shape(const Shape& a, const Shape& b);
Shape reshaped_shape(const Shape& input, const Dims& requested);
Shape expanded_shape(const Shape& input, const Dims& axis);
Shape squeezed_shape(const Shape& input, std::span<const std::int64_t> axes);
Shape transposed_shape(const Shape& input, const Dims& permutation);

/// Whether `data_format` is NCHW rather than NHWC.
bool is_channels_first(const Node& node);
/// The channel axis of a bias op's input, whose rank must be known.
int channel_axis(const Shape& input, bool channels_first);

}  // namespace headrace
