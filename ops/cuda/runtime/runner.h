#pragma once

#include "ops/runtime/accelerator.h"

namespace headrace::cuda {

/// Runs a plan kernel by kernel, and once feeds of the same shapes keep coming, as a CUDA graph.
std::unique_ptr<DeviceRunner> make_gpu_runner(const DevicePlanFacts& facts,
                                              ResourceManager& session);

}  // namespace headrace::cuda
