#pragma once

#include <headrace/kernel.h>

#include "ops/shapes/extents.h"

namespace headrace {

/// Adds the kernels of all families.
void add_cpu_kernels(Device& device);

namespace cpu {

/// Reading or writing one byte in a core's own cache. Kernels estimate their work with it.
inline constexpr double kNsPerByte = 0.025;

/// Asks for the memory that a stream will need shortly after these bytes. The processor's own
/// prefetcher stops at each page. Spread through a loop this costs nothing; in bursts it stalls.
inline void prefetch_ahead(const void* data, std::int64_t bytes) {
  constexpr std::int64_t kDistance = 2048;
  constexpr std::int64_t kCacheLine = 64;
  for (std::int64_t offset = 0; offset < bytes; offset += kCacheLine) {
    __builtin_prefetch(static_cast<const std::byte*>(data) + kDistance + offset);
  }
}

}  // namespace cpu
}  // namespace headrace
