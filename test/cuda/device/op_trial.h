#pragma once

#include <set>

#include "test/cuda/device/gpu_test.h"

namespace headrace {

/// One op on fed inputs, with passes off.
struct OpTrial {
  std::vector<Tensor> on_cpu() const;
  /// The test fails unless the op is placed on the GPU, and gives the same bits on two streams, run
  /// after run, and when the run is replayed.
  std::vector<Tensor> on_gpu() const;
  void expect_same_on_both() const;

  std::string op;
  std::vector<Tensor> inputs;
  Attrs attrs = {};
  std::set<int> constants = {};  // the inputs that are not fed
};

}  // namespace headrace
