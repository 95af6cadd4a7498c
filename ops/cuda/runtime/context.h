#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <string>

#include <cuda_runtime_api.h>

#include "ops/runtime/accelerator.h"

namespace headrace::cuda {

/// Throws unless the call succeeded: kResourceExhausted if the device is out of memory.
void check(cudaError_t status, const char* doing);

/// The process's one GPU, which is the current device of the thread that first asks for it.
struct Context {
  using Streams = std::array<cudaStream_t, kStreamCount>;

  /// Throws, saying what is missing, if there is no GPU to use.
  static Context& get();

  std::string name;
  int device = 0;
  int architecture = 0;  // 90 for sm_90
  int multiprocessors = 0;
  std::size_t memory_bytes = 0;
  cudaMemPool_t pool = nullptr;
  /// These keep order with the legacy default stream, on which other libraries hand tensors over.
  Streams streams{};
  /// Those above may get frees and copies from any thread, which must not end up in a graph.
  Streams capture_streams{};
  cudaStream_t free_stream = nullptr;
  std::uint32_t* arrivals = nullptr;  // on the device, one for each stream
  std::mutex run_mutex;
  /// Counts runs. All work of earlier ones is done.
  std::atomic<std::uint64_t> epoch = 1;

 private:
  Context();
};

/// Makes our GPU the thread's current device for a while.
class DeviceScope {
 public:
  DeviceScope() noexcept;
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int previous_ = -1;
};

}  // namespace headrace::cuda
