#include <cstdlib>
#include <new>

#include "test/support/helpers.h"

namespace {

thread_local int allocations = 0;

}  // namespace

// These replace the library's, for the whole test program.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

extern "C" void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  ++allocations;
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
}

int headrace::count_allocations(const std::function<void()>& action) {
  const int before = allocations;
  action();
  return allocations - before;
}
