#pragma once

#include <cstddef>

namespace headrace {

inline constexpr std::size_t kBlockAlignment = 64;

/// Memory that is recycled between runs, so that a warm run neither calls `malloc` nor faults in
/// fresh pages. Throws kResourceExhausted. Any thread may release a block, with the size it was
/// acquired with.
void* acquire_block(std::size_t bytes);
void release_block(void* block, std::size_t bytes) noexcept;

/// Uninitialized working memory for a kernel.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::size_t count)
      : bytes_(count * sizeof(T)), data_(static_cast<T*>(acquire_block(bytes_))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { release_block(data_, bytes_); }

  T* data() const { return data_; }

 private:
  std::size_t bytes_;
  T* data_;
};

}  // namespace headrace
