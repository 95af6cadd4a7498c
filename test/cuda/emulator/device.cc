#include "test/cuda/emulator/device.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace headrace::emulated {

std::unique_lock<std::recursive_mutex> lock_device() {
  static auto& mutex = *new std::recursive_mutex;
  return std::unique_lock(mutex);
}

void fault(const std::string& what) {
  std::fprintf(stderr, "emulated GPU: %s\n", what.c_str());
  std::abort();
}

}  // namespace headrace::emulated

headrace::emulated::Controls* headrace_emulated_gpu() {
  static headrace::emulated::Controls controls{.map_pinned = [](std::size_t bytes) {
    void* memory = nullptr;
    cudaHostAlloc(&memory, bytes, cudaHostAllocMapped);
    return memory;
  }};
  return &controls;
}

cudaError_t cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }
cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {};
  std::strcpy(properties->name, "Emulated GPU");
  properties->major = 9;
  properties->multiProcessorCount = 4;
  properties->totalGlobalMem = 0;  // so that no freed block is kept, and its use still faults
  properties->sharedMemPerBlock = 48 << 10;
  return cudaSuccess;
}

const char* cudaGetErrorString(cudaError_t error) {
  thread_local std::string text;
  text = error == cudaErrorMemoryAllocation ? "out of memory" : "error " + std::to_string(error);
  return text.c_str();
}
