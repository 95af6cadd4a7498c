#pragma once

#include <shared_mutex>
#include <string>

#include <cuda_runtime_api.h>

#include "ops/runtime/accelerator.h"

namespace headrace::cuda {

/// Throws unless the call succeeded: kResourceExhausted if the device is out of memory.
void check(cudaError_t status, const char* doing);

/// The process's one GPU, which is the current device of the thread that first asks for it.
struct Context {
  /// Throws, saying what is missing, if there is no GPU to use.
  static Context& get();

  std::string name;
  int device = 0;
  int architecture = 0;  // 90 for sm_90
  int multiprocessors = 0;
  std::size_t memory_bytes = 0;
  cudaMemPool_t pool = nullptr;
  /// For memory that belongs to no run. It keeps order with the legacy default stream.
  cudaStream_t copy_stream = nullptr;
  cudaStream_t free_stream = nullptr;
  /// Each capture shares it. Waiting for the whole device would spoil them, so that takes it alone.
  std::shared_mutex capture_mutex;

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
