#pragma once

#include "ops/shapes/nn_shapes.h"

namespace headrace::cuda {

/// As in kernels/sweeps.cuh.
struct Windows {
  Windows(const ImageSweep& sweep, bool channels_first)
      : rows(sweep.rows),
        cols(sweep.cols),
        channels(sweep.channels),
        output_channels(sweep.output_channels),
        channels_first(channels_first) {}

  Sweep rows;
  Sweep cols;
  std::int64_t channels;
  std::int64_t output_channels;
  std::int64_t channels_first;
};

}  // namespace headrace::cuda
