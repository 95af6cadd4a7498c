#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

#include "test/cuda/emulator/device.h"

// An allocation is mapped only from its place in its stream's order until that of its free. It ends
// at a guard page, and its addresses are never used again.
namespace headrace::emulated {
namespace {

using Ranges = std::map<const char*, std::size_t, std::greater<>>;

constexpr int kUnbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
constexpr std::size_t kArenaBytes = std::size_t{1} << 40;
constexpr std::size_t kWidestAccess = 16;  // all the alignment that kernels may count on

std::size_t rounded_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

bool holds(const Ranges& ranges, const void* data, std::size_t bytes) {
  const auto* first = static_cast<const char*>(data);
  const auto range = ranges.lower_bound(first);
  return range != ranges.end() && first + bytes <= range->first + range->second;
}

struct Memory {
  static Memory& get() {
    static Memory& memory = *new Memory;
    return memory;
  }

  int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);  // -1 if there are none
  char* arena = static_cast<char*>(mmap(nullptr, kArenaBytes, PROT_NONE, kUnbacked, -1, 0));
  std::size_t used = 0;
  Ranges allocated;
  Ranges pinned;
};

/// The pages of an allocation.
struct Pages {
  Pages(char* data, std::size_t bytes)
      : end(data + rounded_up(bytes, kWidestAccess)), size(rounded_up(bytes, getpagesize())) {}
  char* begin() const { return end - size; }

  char* end;
  std::size_t size;
};

}  // namespace

bool is_device_memory(const void* data, std::size_t bytes) {
  return holds(Memory::get().allocated, data, bytes);
}

bool is_pinned_memory(const void* data) { return holds(Memory::get().pinned, data, 1); }

void set_device_access(bool is_allowed) {
  if (const int key = Memory::get().key; key >= 0)
    pkey_set(key, is_allowed ? 0 : PKEY_DISABLE_ACCESS);
}

}  // namespace headrace::emulated

using namespace headrace::emulated;

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* props) {
  *pool = reinterpret_cast<cudaMemPool_t>(&Memory::get());
  return props->allocType == cudaMemAllocationTypePinned ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }

cudaError_t cudaHostAlloc(void** host, std::size_t size, unsigned /*flags*/) {
  const auto lock = lock_device();
  *host = mmap(nullptr, size, PROT_READ | PROT_WRITE, kUnbacked, -1, 0);
  if (*host == MAP_FAILED) return cudaErrorMemoryAllocation;
  Memory::get().pinned[static_cast<char*>(*host)] = size;
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** ptr, std::size_t size, cudaMemPool_t /*pool*/,
                                    cudaStream_t stream) {
  const auto lock = lock_device();
  if (is_capturing(stream)) fault("an allocation was captured");
  Controls& controls = *headrace_emulated_gpu();
  if (controls.allocated_bytes + size > controls.memory_limit) return cudaErrorMemoryAllocation;
  controls.allocated_bytes += size;
  Memory& memory = Memory::get();
  memory.used += getpagesize() + rounded_up(size, getpagesize());
  if (memory.arena == MAP_FAILED || memory.used >= kArenaBytes) fault("no addresses are left");
  char* first = memory.arena + memory.used - rounded_up(size, kWidestAccess);
  memory.allocated[first] = size;
  *ptr = first;
  enqueue(stream, [pages = Pages(first, size), key = memory.key] {
    if (pkey_mprotect(pages.begin(), pages.size, PROT_READ | PROT_WRITE, key) != 0)
      fault("memory cannot be mapped");
    std::memset(pages.begin(), kPoison, pages.size);
  });
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* ptr, cudaStream_t stream) {
  const auto lock = lock_device();
  if (is_capturing(stream)) fault("a free was captured");
  auto* first = static_cast<char*>(ptr);
  const auto allocation = Memory::get().allocated.extract(first);
  if (!allocation) fault("what is freed is not allocated");
  const std::size_t bytes = allocation.mapped();
  headrace_emulated_gpu()->allocated_bytes -= bytes;
  enqueue_urgent(stream, [first, bytes, pages = Pages(first, bytes)] {
    const auto is_poison = [](char byte) { return byte == static_cast<char>(kPoison); };
    if (!std::all_of(pages.begin(), first, is_poison) ||
        !std::all_of(first + bytes, pages.end, is_poison)) {
      fault("a kernel wrote outside an allocation of " + std::to_string(bytes) + " bytes");
    }
    if (mmap(pages.begin(), pages.size, PROT_NONE, kUnbacked | MAP_FIXED, -1, 0) == MAP_FAILED)
      fault("memory cannot be unmapped");
  });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* ptr, int value, std::size_t count, cudaStream_t stream) {
  const auto lock = lock_device();
  if (!is_device_memory(ptr, count)) return cudaErrorInvalidValue;
  enqueue(stream, [=] { std::memset(ptr, value, count); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, std::size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const auto lock = lock_device();
  const auto is_on = [&](const void* data, bool is_host) {
    return is_pinned_memory(data) || is_device_memory(data, count) != is_host;
  };
  const bool is_upload = kind == cudaMemcpyHostToDevice;
  const bool is_download = kind == cudaMemcpyDeviceToHost;
  if (!is_on(src, is_upload) || !is_on(dst, is_download)) return cudaErrorInvalidValue;
  if (is_upload) headrace_emulated_gpu()->uploaded_bytes += count;
  if (is_download) headrace_emulated_gpu()->downloaded_bytes += count;
  const bool is_pageable =
      (is_upload && !is_pinned_memory(src)) || (is_download && !is_pinned_memory(dst));
  if (is_pageable && is_capturing(stream)) fault("a copy of pageable memory was captured");
  // Such a source has been read when the call returns, but the copy may not have arrived.
  if (is_pageable && is_upload) {
    enqueue(stream, [dst, staged = std::string(static_cast<const char*>(src), count)] {
      std::memcpy(dst, staged.data(), staged.size());
    });
  } else {
    enqueue(stream, [=] { std::memcpy(dst, src, count); });
  }
  return cudaSuccess;
}
