#pragma once

#include <functional>

#include <cuda_runtime_api.h>

namespace headrace::emulated {

/// Runs `work` in the stream's order, or in each launch of the graph that is being captured. Only
/// there can device memory be touched. It must not call CUDA.
void enqueue(cudaStream_t stream, std::function<void()> work);

}  // namespace headrace::emulated
