#pragma once

#include <functional>
#include <vector>

#include <headrace/node.h>

// A tensor is a batch of matrices, which lie along its last two axes.
namespace headrace {

/// The parts of such a shape, any of which may be unknown.
struct MatrixShape {
  /// Throws if there are fewer than two axes.
  explicit MatrixShape(const Shape& shape, std::string_view what = "the input");

  /// The batch axes, and then these.
  Shape with(const Shape& last) const;

  Shape batch;
  std::int64_t rows = kUnknownDim;
  std::int64_t columns = kUnknownDim;
};

/// Unknown if either is.
inline std::int64_t lesser_dim(std::int64_t a, std::int64_t b) {
  static_assert(kUnknownDim < 0);
  return std::min(a, b);
}

/// False also where the op has no such attribute.
inline bool has_flag(const Node& node, const char* name) {
  return node.def->defaults.contains(name) && node.attr<bool>(name);
}

/// The output shapes of a solver or a decomposition, from those of its matrices and its right-hand
/// sides. An op without the latter ignores them. Throws if they do not fit.
using MatrixShapeRule = std::function<std::vector<Shape>(const Shape& input, const Shape& sides)>;
MatrixShapeRule matrix_shape_rule(const Node& node);

/// Estimated nanoseconds for one matrix of such an op, with this many right-hand sides.
double matrix_work_ns(std::string_view op, const MatrixShape& matrix, std::int64_t sides);

}  // namespace headrace
