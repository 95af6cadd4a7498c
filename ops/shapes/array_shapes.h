#pragma once

#include <span>

#include <headrace/shape_rules.h>

// Shape arithmetic that inference and kernels share. Dimensions and ranks may be unknown, and
// each function throws if no run could succeed.
namespace headrace {

Shape filled_shape(const Dims& dims);
Shape stacked_shape(const Shape& element, std::int64_t count, std::int64_t axis);
/// The shape of `a` and `b` joined along `axis`.
Shape concatenated_shape(const Shape& a, const Shape& b, std::int64_t axis);

/// How many values a Range has.
std::int64_t range_length(const Tensor& start, const Tensor& limit, const Tensor& delta);

/// One bit for each listed axis.
std::uint64_t axis_mask(const Dims& axes, int rank);
Shape reduced_shape(const Shape& input, std::uint64_t mask, bool keep_dims);

/// The attributes of a StridedSlice, and the elements that they select.
class StridedSlice {
 public:
  explicit StridedSlice(const Node& node);

  struct Selection {
    Dims first;  // for each axis of the input
    Dims step;
    Dims count;
    Shape shape;  // of the result: new axes added and shrunk ones left out
  };
  /// The input's rank must be known.
  Selection select(const Shape& input, const Dims& begin, const Dims& end,
                   const Dims& strides) const;
  /// What is known of the result from only the number of indices, and perhaps the strides.
  Shape rough_shape(const Shape& input, std::int64_t index_count,
                    const std::optional<Dims>& strides) const;
  /// Whether this axis of the result is sure to be the whole of the same axis of the input.
  bool keeps_axis(int axis, const std::optional<Dims>& strides) const;
  /// Whether it gives any input of this rank as it is.
  bool keeps_all(int rank, const Dims& begin, const Dims& end, const Dims& strides) const;

 private:
  std::uint64_t begin_mask_;
  std::uint64_t end_mask_;
  std::uint64_t ellipsis_mask_;
  std::uint64_t new_axis_mask_;
  std::uint64_t shrink_axis_mask_;
};

}  // namespace headrace
