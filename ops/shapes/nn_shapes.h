#pragma once

#include <algorithm>
#include <array>

#include <headrace/shape_rules.h>

// The geometry of matrix products, biases, convolutions and pools, for inference and kernels alike.
namespace headrace {

/// A multiply-add at the speed of a good matrix product on one core.
inline constexpr double kNsPerMultiplyAdd = 0.02;

Shape matmul_shape(const Shape& a, bool transpose_a, const Shape& b, bool transpose_b);

/// BatchMatMul and its later versions.
inline constexpr std::array kBatchMatMulOps = {"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"};

inline bool is_batch_matmul(const Node& node) {
  return std::ranges::count(kBatchMatMulOps, node.op) > 0;
}
inline bool is_convolution(const Node& node) {
  return node.op == "Conv2D" || node.op == "DepthwiseConv2dNative";
}

/// The attributes of a BatchMatMul. An adjoint is a transpose that also conjugates.
struct BatchMatMul {
  explicit BatchMatMul(const Node& node);

  Shape output_shape(const Shape& x, const Shape& y) const;
  /// The steps through `operand`, in elements, along each batch axis of the output.
  static Dims batch_strides(const Shape& operand, const Shape& output);

  bool adjoint_x;
  bool adjoint_y;
  bool broadcasts;
};

Shape biased_shape(const Shape& input, const Shape& bias, bool channels_first);

/// How a window slides along one axis of an image.
struct Sweep {
  std::int64_t input;
  std::int64_t taps;
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t pad_before;
  std::int64_t output;

  /// The input position under a tap, which is out of range where it is padding.
  std::int64_t position(std::int64_t at, std::int64_t tap) const {
    return at * stride - pad_before + tap * dilation;
  }
};

struct ImageSweep {
  std::int64_t batch;
  Sweep rows;
  Sweep cols;
  std::int64_t channels;
  std::int64_t output_channels;

  Shape input_shape(bool channels_first) const;
  Shape output_shape(bool channels_first) const;
};

/// The shape of rank 4 whose sizes a gradient op is given.
Shape stated_image_shape(const Tensor& sizes);

/// The attributes of a 2-D convolution or pool, or of the gradient of one.
class Window {
 public:
  explicit Window(const Node& node);

  bool channels_first() const { return channels_first_; }
  /// Whether the filter is [rows, columns, channels, outputs for each channel].
  bool is_depthwise() const { return is_depthwise_; }
  /// False for a pool that takes its size and strides as inputs, until `with_sizes` gives them.
  bool has_sizes() const { return strides_[0] > 0; }
  Window with_sizes(const Tensor& size, const Tensor& strides) const;

  ImageSweep convolve(const Shape& input, const Shape& filter) const;
  ImageSweep pool(const Shape& input) const;

  /// The input of a convolution from its four sizes, or from just its rows and columns.
  Shape stated_input(const Tensor& sizes, const Shape& filter, const Shape& gradient) const;
  /// Throws unless `gradient` can be the shape of the sweep's output.
  void check_gradient(const ImageSweep& sweep, const Shape& gradient) const;

 private:
  using PerAxis = std::array<std::int64_t, 2>;
  PerAxis spatial_values(std::span<const std::int64_t> values, std::string_view name) const;
  ImageSweep sweep_image(const Shape& input, PerAxis taps) const;
  Sweep sweep(int axis, std::int64_t input, std::int64_t taps) const;

  bool channels_first_;
  bool is_depthwise_;
  bool pads_to_same_size_ = false;
  PerAxis strides_{};
  PerAxis dilations_{1, 1};
  PerAxis pool_size_{};
  PerAxis pad_before_{};
  PerAxis pad_after_{};
};

}  // namespace headrace
