#pragma once

#include <cmath>

#include "test/cuda/device/op_trial.h"

// For kernels that round otherwise than the CPU's.
namespace headrace {

/// The error may be `tolerance` times the largest finite element. Other elements must be the same.
inline testing::AssertionResult is_near_result(const Tensor& got, const Tensor& wanted,
                                               double tolerance) {
  if (got.dtype() != wanted.dtype() || got.shape() != wanted.shape())
    return is_exactly(got, wanted);
  const Tensor wide_got = cast(got, DType::kFloat64);
  const Tensor wide_wanted = cast(wanted, DType::kFloat64);
  double largest = 0;
  for (const double value : wide_wanted.values<double>()) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const double x = wide_got.values<double>()[i];
    const double y = wide_wanted.values<double>()[i];
    if (x == y || (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= tolerance * largest)
      continue;
    return testing::AssertionFailure() << "element " << i << " is " << x << ", not " << y;
  }
  return testing::AssertionSuccess();
}

/// On the stand-in, it also checks that the kernel has left nothing to the host.
inline void expect_near_on_both(const OpTrial& trial, double tolerance = 1e-5) {
  SCOPED_TRACE(trial.op + " " + to_string(trial.inputs[0].shape()));
  const std::vector<Tensor> wanted = trial.on_cpu();
  const std::size_t downloaded = emulator() ? emulator()->downloaded_bytes.load() : 0;
  const std::vector<Tensor> got = trial.on_gpu();
  std::size_t result_bytes = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    EXPECT_TRUE(is_near_result(got[i], wanted[i], tolerance)) << "result " << i;
    result_bytes += got[i].byte_size();
  }
  if (emulator()) {
    EXPECT_LE(emulator()->downloaded_bytes - downloaded, 2 * kRunsToReplay * result_bytes);
  }
}

}  // namespace headrace
