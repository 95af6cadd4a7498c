#pragma once

#include "ops/cuda/runtime/gpu.h"

namespace headrace::cuda {

/// A run, for feeds of certain shapes, captured as a CUDA graph with memory of its own.
class Replay {
 public:
  /// Captures `steps`, which computes nothing and changes no variable. Throws if that cannot be
  /// done. It can be launched only on that lane, which must have no run under way.
  Replay(Lane& lane, std::span<const Tensor> feeds, const DevicePlanFacts& facts,
         const DeviceRunner::Steps& steps);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  /// Starts a run, unless a variable has moved or is shared. `results` are then in the graph's
  /// memory, or on the host if they follow from shapes alone; `held` must outlive the run.
  bool launch(Gpu& gpu, std::span<const Tensor> feeds, std::vector<Tensor>& results,
              std::vector<Tensor>& held) const;

 private:
  /// What a variable must still be.
  struct Guard {
    Variable* variable;
    const void* data;
    Shape shape;
    bool is_written;
  };

  void write_variables_back(Gpu& gpu);

  Recording recording_;
  std::vector<Tensor> feeds_;
  std::vector<Tensor> results_;
  std::vector<Guard> guards_;
  cudaGraphExec_t graph_ = nullptr;
};

}  // namespace headrace::cuda
