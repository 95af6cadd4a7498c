#include "ops/cuda/runtime/library.h"

#include <dlfcn.h>
#include <fmt/format.h>

namespace headrace::cuda {
namespace {

/// This module, if it was linked with something that defines the function.
void* own_module_with(const char* name) {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&own_module_with), &info);
  void* module = dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  return module && dlsym(module, name) ? module : nullptr;
}

}  // namespace

void* Library::find_symbol(const char* name) {
  if (!problem_.empty()) return nullptr;
  if (!handle_) handle_ = own_module_with(name);
  if (!handle_) handle_ = dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* symbol = handle_ ? dlsym(handle_, name) : nullptr;
  if (!symbol) problem_ = fmt::format("{} cannot be loaded: {}", file_, dlerror());
  return symbol;
}

}  // namespace headrace::cuda
