#pragma once

#include "ops/shapes/nn_shapes.h"

namespace headrace {

/// How a window slides through a batch of volumes: along the depth, and over each plane.
struct VolumeSweep {
  /// These two are NDHWC.
  Shape input_shape() const {
    return {planes.batch, depth.input, planes.rows.input, planes.cols.input, planes.channels};
  }
  Shape output_shape() const {
    return {planes.batch, depth.output, planes.rows.output, planes.cols.output,
            planes.output_channels};
  }

  Sweep depth;
  ImageSweep planes;  // whose batch counts volumes
};

/// The attributes of a 3-D convolution or pool, or of the gradient of one.
class VolumeWindow {
 public:
  explicit VolumeWindow(const Node& node);

  bool channels_first() const { return channels_first_; }

  /// Shapes of volumes are in the node's format.
  VolumeSweep convolve(const Shape& input, const Shape& filter) const;
  VolumeSweep pool(const Shape& input) const;
  Shape output_shape(const VolumeSweep& sweep) const;
  /// Throws unless `gradient` can be the shape of the sweep's output.
  void check_gradient(const VolumeSweep& sweep, const Shape& gradient) const;

 private:
  Shape with_channels_last(const Shape& input) const;

  bool channels_first_;
  Window depth_;  // as if a volume were an image of one column
  Window planes_;
};

}  // namespace headrace
