#pragma once

#include <vector>

#include "core/block_pool.h"

namespace headrace::cpu {

template <class T>
struct PoolAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): as containers spell it

  PoolAllocator() = default;
  template <class Other>
  explicit PoolAllocator(const PoolAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(acquire_block(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { release_block(block, count * sizeof(T)); }
  bool operator==(const PoolAllocator& other) const = default;
};

/// For lengths that a graph merely states. Its memory is refused where a tensor's would be.
template <class T>
using PooledVector = std::vector<T, PoolAllocator<T>>;

}  // namespace headrace::cpu
