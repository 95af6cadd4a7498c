#pragma once

#include <cmath>

#include "core/dispatch.h"
#include "ops/nn/resampling_taps.h"

namespace headrace::cpu {

/// The float in which elements of this dtype are blended.
inline DType blending_dtype(DType dtype) {
  if (!contains(kReals | kHalves | kBools, dtype)) fail_unsupported(dtype);
  return widened(dtype) == DType::kFloat32 || size_of(dtype) <= 2 ? DType::kFloat32
                                                                  : DType::kFloat64;
}

/// Blended values in their own dtype again. Integers round and saturate.
inline Tensor blended_as(Tensor values, DType dtype) {
  if (!contains(kInts, dtype)) return cast(values, dtype);
  const auto [lowest, highest] = dispatch(kInts, dtype, []<class T>() {
    return std::pair<double, double>(std::numeric_limits<T>::lowest(),
                                     std::numeric_limits<T>::max());
  });
  values = cast(values, DType::kFloat64);
  for (double& value : values.mutable_values<double>())
    value = std::clamp(std::rint(value), lowest, highest);
  return cast(values, dtype);
}

}  // namespace headrace::cpu
