#pragma once

#include "ops/shapes/nn_shapes.h"

namespace headrace {

/// The attributes of an ExtractImagePatches.
class PatchGrid {
 public:
  explicit PatchGrid(const Node& node);

  /// Sizes may be unknown. Throws if no run could succeed.
  ImageSweep over(const Shape& images) const;

 private:
  Sweep sweep(int axis, std::int64_t input) const;

  std::vector<std::int64_t> sizes_;
  std::vector<std::int64_t> strides_;
  std::vector<std::int64_t> rates_;
  bool pads_;
};

}  // namespace headrace
