#pragma once

#include <memory>
#include <string>

#include "ops/cuda/runtime/context.h"

namespace headrace::cuda {

/// The text of a .cuh file of the back end, by its name without the extension.
std::string_view device_source(std::string_view name);

/// Compiles CUDA C++ with NVRTC, after kernels/prelude.cuh, which needs no GPU. Results are kept in
/// HEADRACE_CACHE_DIR, or in the user's cache folder, by source, options, architecture and version.
/// For a card that NVRTC does not know, the result is PTX.
std::string compile_to_cubin(const std::string& source, int capability);

/// A kernel on the GPU, which stays loaded while this object lives.
class Function {
 public:
  /// The `extern "C" __global__` function of this name, compiled once for all who ask.
  static std::shared_ptr<const Function> find(const std::string& source, const std::string& name);

  Function(const std::string& cubin, const std::string& name);
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  ~Function();

  cudaKernel_t handle() const { return kernel_; }

 private:
  cudaLibrary_t library_ = nullptr;
  cudaKernel_t kernel_ = nullptr;
};

/// What a dtype is called in device code. A 16-bit float is its bits.
std::string_view device_type(DType dtype);

}  // namespace headrace::cuda
