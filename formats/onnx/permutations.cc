#include "formats/onnx/permutations.h"

#include <numeric>

#include <headrace/shape_rules.h>

#include "core/elements.h"

namespace headrace::onnx {

Dims identity_permutation(int rank) {
  Dims axes = Dims::filled(rank, 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Dims inverse_of(const Dims& permutation) {
  Dims inverse = permutation;
  for (int axis = 0; axis < permutation.size(); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

Dims followed_by(const Dims& first, const Dims& second) {
  Dims both = second;
  for (std::int64_t& axis : both) axis = first[axis];
  return both;
}

Dims moving_axis(int rank, int from, int to) {
  Dims axes = identity_permutation(rank);
  axes.erase(normalize_axis(from, rank));
  axes.insert(normalize_axis(to, rank), normalize_axis(from, rank));
  return axes;
}

Dims to_filter_layout(int rank) {
  return followed_by(to_channels_last(rank), moving_axis(rank, 0, rank - 1));
}

Tensor transposed_tensor(const Tensor& tensor, const Dims& permutation) {
  Tensor result(tensor.dtype(), transposed_shape(tensor.shape(), permutation));
  if (result.size() > 0) {
    gather_strided(tensor.dtype(), tensor.data(), result.shape(),
                   followed_by(row_major_strides(tensor.shape()), permutation), 0, result.size(),
                   result.mutable_data());
  }
  return result;
}

}  // namespace headrace::onnx
