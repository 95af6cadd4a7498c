#include "session/accelerators.h"

#include <cstdlib>
#include <filesystem>

#include <dlfcn.h>

#include "core/fail.h"

namespace headrace {
namespace {

/// Beside this library, unless HEADRACE_CUDA_MODULE names another file.
std::filesystem::path cuda_module_path() {
  if (const char* chosen = std::getenv("HEADRACE_CUDA_MODULE"); chosen && *chosen) return chosen;
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&find_accelerator), &library);
  return std::filesystem::path(library.dli_fname).replace_filename("libheadrace_cuda.so");
}

Accelerator* load_cuda() {
  const std::filesystem::path path = cuda_module_path();
  if (!exists(path)) {
    fail(ErrorCode::kUnimplemented,
         "this build has no CUDA back end: there is no {}. Build again with the CUDA toolkit "
         "installed",
         path.string());
  }
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module ? dlsym(module, "headrace_cuda_accelerator") : nullptr;
  if (!entry)
    fail(ErrorCode::kFailedPrecondition, "the CUDA back end cannot be loaded: {}", dlerror());
  return reinterpret_cast<decltype(&headrace_cuda_accelerator)>(entry)();
}

}  // namespace

Accelerator* find_accelerator(std::string_view device) {
  if (device == "cpu") return nullptr;
  if (device != "cuda")
    reject("no device is named '{}'{}", device, did_you_mean(device, {"cpu", "cuda"}));
  static Accelerator* const cuda = load_cuda();
  return cuda;
}

}  // namespace headrace
