#pragma once

#include <headrace/tensor.h>

// As in a Transpose, axis i of the result is axis `permutation[i]` of the input.
namespace headrace::onnx {

Dims identity_permutation(int rank);
Dims inverse_of(const Dims& permutation);
/// The one permutation that does `first` and then `second`.
Dims followed_by(const Dims& first, const Dims& second);
/// The permutation that moves one axis and keeps the others in order.
Dims moving_axis(int rank, int from, int to);

inline Dims to_channels_last(int rank) { return moving_axis(rank, 1, rank - 1); }
/// From ONNX's [outputs, inputs, taps...] to our [taps..., inputs, outputs].
Dims to_filter_layout(int rank);

Tensor transposed_tensor(const Tensor& tensor, const Dims& permutation);

}  // namespace headrace::onnx
