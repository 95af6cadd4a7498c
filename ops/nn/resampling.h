#pragma once

#include <headrace/node.h>

// The attributes of the ops that read a tensor between its elements. They are ONNX's.
namespace headrace {

enum class Interpolation : std::uint8_t { kNearest, kLinear, kCubic };
Interpolation interpolation_of(const Node& node);

/// Of `_Resize`, which takes either scales or sizes, and an empty tensor for the other.
struct Resampling {
  enum class Coordinates : std::uint8_t {
    kHalfPixel,
    kSymmetric,
    kPyTorch,
    kAlignCorners,
    kAsymmetric,
    kShifted,
    kCrop
  };
  enum class Rounding : std::uint8_t { kHalfDown, kHalfUp, kFloor, kCeil };
  enum class Aspect : std::uint8_t { kStretch, kNotLarger, kNotSmaller };

  /// What happens to one axis.
  struct Axis {
    int axis;
    std::int64_t input;
    std::int64_t output;
    double scale;
  };

  explicit Resampling(const Node& node);

  /// In the order in which the axes are listed, which is the order of the work.
  Dims axes_of(int rank) const;
  /// A size of the input or of `sizes` may be unknown.
  std::vector<Axis> plan(const Shape& input, const std::vector<double>& scales,
                         const Dims& sizes) const;

  std::vector<std::int64_t> axes;  // none for all
  Interpolation interpolation;
  Coordinates coordinates;
  Rounding rounding;
  Aspect aspect;
  float cubic_coefficient;
  float extrapolation_value;
  bool excludes_outside;
  bool antialiases;
};

std::vector<double> listed_numbers(const Tensor& vector);

Shape grid_sampled_shape(const Shape& input, const Shape& grid);
Shape aligned_regions_shape(const Node& node, const Shape& images, const Shape& boxes);

}  // namespace headrace
