#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace headrace {

inline constexpr std::size_t kBlockAlignment = 64;

/// Memory that is recycled between runs, so that a warm run neither calls `malloc` nor faults in
/// fresh pages. Throws kResourceExhausted. Any thread may release a block, with the size it was
/// acquired with.
void* acquire_block(std::size_t bytes);
void release_block(void* block, std::size_t bytes) noexcept;

/// Makes `acquire_block` refuse a larger block. The limit starts as the machine's memory, since the
/// system would grant more, and kill the process when the pages are touched.
void set_tensor_memory_limit(std::size_t bytes);
std::size_t tensor_memory_limit();

/// While one exists, the large blocks that its thread releases go back to the system. What is
/// dropped while a graph is loaded or optimized has the sizes of weights, which no run asks for.
class UnrecycledBlocks {
 public:
  UnrecycledBlocks();
  UnrecycledBlocks(const UnrecycledBlocks&) = delete;
  UnrecycledBlocks& operator=(const UnrecycledBlocks&) = delete;
  ~UnrecycledBlocks();
};

/// While one exists, follows how far the bytes in use, on all threads, rise above where they began.
class PeakMemoryMeter {
 public:
  PeakMemoryMeter();
  PeakMemoryMeter(const PeakMemoryMeter&) = delete;
  PeakMemoryMeter& operator=(const PeakMemoryMeter&) = delete;
  ~PeakMemoryMeter();

  std::int64_t peak_bytes() const;
};

/// Uninitialized working memory for a kernel.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::size_t count)
      : bytes_(count * sizeof(T)), data_(static_cast<T*>(acquire_block(bytes_))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { release_block(static_cast<void*>(data_), bytes_); }

  T* data() const { return data_; }

 private:
  std::size_t bytes_;
  T* data_;
};

/// The same, but on the stack if it is for at most `kUsual` elements.
template <class T, std::size_t kUsual>
class SmallScratch {
 public:
  explicit SmallScratch(std::size_t count)
      : bytes_(count * sizeof(T)),
        data_(count <= kUsual ? usual_.data() : static_cast<T*>(acquire_block(bytes_))) {}
  SmallScratch(const SmallScratch&) = delete;
  SmallScratch& operator=(const SmallScratch&) = delete;
  ~SmallScratch() {
    if (bytes_ > sizeof(usual_)) release_block(static_cast<void*>(data_), bytes_);
  }

  T* data() const { return data_; }

 private:
  alignas(kBlockAlignment) mutable std::array<T, kUsual> usual_;
  std::size_t bytes_;
  T* data_;
};

}  // namespace headrace
