#include <atomic>
#include <cstdlib>

#include <dlfcn.h>
#include <malloc.h>

// This module is loaded with RTLD_DEEPBIND, under which it and its libraries would call the C
// library's allocator even where the process has another, such as jemalloc, and would free that
// one's blocks. They look here first, so these functions pass each call on to the process's own.
namespace {

template <auto* kDeclared, class... Args>
auto call_in_process(const char* name, Args... args) {
  static constinit std::atomic<void*> known = nullptr;
  void* function = known.load(std::memory_order_relaxed);
  if (!function) {
    function = dlsym(dlopen(nullptr, RTLD_NOW), name);
    known.store(function, std::memory_order_relaxed);
  }
  return reinterpret_cast<decltype(kDeclared)>(function)(args...);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void* malloc(std::size_t size) noexcept { return call_in_process<malloc>("malloc", size); }
void free(void* block) noexcept { call_in_process<free>("free", block); }
void* calloc(std::size_t count, std::size_t size) noexcept {
  return call_in_process<calloc>("calloc", count, size);
}
void* realloc(void* block, std::size_t size) noexcept {
  return call_in_process<realloc>("realloc", block, size);
}
void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return call_in_process<memalign>("memalign", alignment, size);
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return call_in_process<aligned_alloc>("aligned_alloc", alignment, size);
}
int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  return call_in_process<posix_memalign>("posix_memalign", block, alignment, size);
}
std::size_t malloc_usable_size(void* block) noexcept {
  return call_in_process<malloc_usable_size>("malloc_usable_size", block);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
