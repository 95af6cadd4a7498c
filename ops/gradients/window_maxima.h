#pragma once

#include "ops/shapes/nn_shapes.h"

// These ops are always NHWC, and name their attributes in their own way.
namespace headrace {

/// For MaxPoolWithArgmax and its gradients.
Window argmax_pool_window(const Node& node);

/// The attributes of a Dilation2D, or of one of its gradients.
class DilationWindow {
 public:
  explicit DilationWindow(const Node& node);

  /// The filter is [rows, columns, channels].
  ImageSweep dilate(const Shape& input, const Shape& filter) const;
  void check_gradient(const ImageSweep& sweep, const Shape& gradient) const {
    window_.check_gradient(sweep, gradient);
  }

 private:
  Window window_;
};

}  // namespace headrace
