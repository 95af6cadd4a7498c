#pragma once

#include "ops/shapes/nn_shapes.h"

namespace headrace {

/// How a window slides through a batch of NDHWC volumes: along the depth, and over each plane.
struct VolumeSweep {
  Shape output_shape() const {
    return {planes.batch, depth.output, planes.rows.output, planes.cols.output,
            planes.output_channels};
  }

  Sweep depth;
  ImageSweep planes;  // whose batch counts volumes
};

/// The attributes of a 3-D convolution or pool, or of a convolution's gradient.
class VolumeWindow {
 public:
  explicit VolumeWindow(const Node& node);

  VolumeSweep convolve(const Shape& input, const Shape& filter) const;
  VolumeSweep pool(const Shape& input) const;

 private:
  Window depth_;  // as if a volume were an image of one column
  Window planes_;
};

}  // namespace headrace
