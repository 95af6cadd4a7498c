#include "core/block_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>

#include <sys/mman.h>
#include <unistd.h>

#include "core/fail.h"
#include "core/process/fork.h"

namespace headrace {
namespace {

// A thread keeps small blocks to itself, without a lock. The rest are shared, since a lock costs
// little beside filling them. Both caches are bounded.
constexpr std::size_t kThreadCacheBytes = std::size_t{4} << 20;
constexpr std::size_t kSharedCacheBytes = std::size_t{512} << 20;
constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;
constexpr std::size_t kLargeBlock = std::size_t{64} << 10;
constexpr std::size_t kSmallestBlock = 4 * kBlockAlignment;

// AddressSanitizer can guard only blocks that are of their exact size, and are really freed.
#ifdef HEADRACE_SANITIZE_ADDRESS
constexpr bool kRecyclesBlocks = false;
#else
constexpr bool kRecyclesBlocks = true;
#endif

/// Four sizes per power of two, which wastes at most a fifth of a block.
struct SizeClass {
  explicit SizeClass(std::size_t wanted) {
    const std::size_t last = std::max(wanted, kSmallestBlock + 1) - 1;
    const std::size_t shift = std::bit_width(last) - 3;
    index = 4 * shift + (last >> shift) - 4;
    bytes = ((last >> shift) + 1) << shift;
  }
  std::size_t index;
  std::size_t bytes;
};

/// Free lists, linked through the blocks' first bytes.
class BlockCache {
 public:
  void* take(SizeClass size) {
    void* block = heads_[size.index];
    if (!block) return nullptr;
    heads_[size.index] = *static_cast<void**>(block);
    bytes_ -= size.bytes;
    return block;
  }

  void put(void* block, SizeClass size) {
    *static_cast<void**>(block) = std::exchange(heads_[size.index], block);
    bytes_ += size.bytes;
  }

  void clear() {
    for (void*& head : heads_) {
      while (head) std::free(std::exchange(head, *static_cast<void**>(head)));
    }
    bytes_ = 0;
  }

  std::size_t bytes() const { return bytes_; }

 private:
  std::array<void*, 256> heads_{};
  std::size_t bytes_ = 0;
};

// Trivially destructible, since tensors may be released while their thread or the process ends.
struct ThreadCache {
  BlockCache blocks;
  std::size_t capacity = 0;
  bool opened = false;
  int unrecycled_scopes = 0;
};
constinit thread_local ThreadCache thread_cache;
constinit BlockCache shared_cache;

ForkSafeMutex& shared_mutex() {
  alignas(ForkSafeMutex) static std::array<std::byte, sizeof(ForkSafeMutex)> place;
  static auto& mutex = *new (place.data()) ForkSafeMutex;  // never destroyed, and cannot fail
  return mutex;
}

constinit std::atomic<int> meter_count = 0;
constinit std::atomic<std::int64_t> metered_bytes = 0;
constinit std::atomic<std::int64_t> metered_peak = 0;

void meter(std::int64_t change) {
  if (meter_count.load(std::memory_order_relaxed) == 0) return;
  const std::int64_t now = metered_bytes += change;
  for (std::int64_t peak = metered_peak;
       now > peak && !metered_peak.compare_exchange_weak(peak, now);) {
  }
}

std::atomic<std::size_t>& largest_block() {
  static std::atomic<std::size_t> bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return bytes;
}

void open_thread_cache() {
  struct Closer {
    ~Closer() {
      thread_cache.blocks.clear();
      thread_cache.capacity = 0;
    }
  };
  thread_local const Closer closer;
  thread_cache.capacity = kThreadCacheBytes;
  thread_cache.opened = true;
}

void* allocate_from_system(SizeClass size, std::size_t used_bytes) {
  if (size.bytes < 2 * kHugePageBytes) return std::aligned_alloc(kBlockAlignment, size.bytes);
  void* block = nullptr;
  if (posix_memalign(&block, kHugePageBytes, size.bytes) != 0) return nullptr;
  // A hint, for fewer TLB misses. A huge page that is hardly used would still be resident whole.
  madvise(block, used_bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  return block;
}

}  // namespace

UnrecycledBlocks::UnrecycledBlocks() { ++thread_cache.unrecycled_scopes; }
UnrecycledBlocks::~UnrecycledBlocks() { --thread_cache.unrecycled_scopes; }

PeakMemoryMeter::PeakMemoryMeter() {
  metered_bytes = metered_peak = 0;
  ++meter_count;
}
PeakMemoryMeter::~PeakMemoryMeter() { --meter_count; }
std::int64_t PeakMemoryMeter::peak_bytes() const { return metered_peak; }

std::size_t tensor_memory_limit() { return largest_block(); }
void set_tensor_memory_limit(std::size_t bytes) { largest_block() = bytes; }

void* acquire_block(std::size_t bytes) {
  if (bytes > largest_block().load(std::memory_order_relaxed)) {
    fail(ErrorCode::kResourceExhausted, "{} bytes are more than this machine's memory", bytes);
  }
  if (!kRecyclesBlocks) {
    void* block = nullptr;
    if (posix_memalign(&block, kBlockAlignment, bytes) != 0)
      fail(ErrorCode::kResourceExhausted, "out of memory for {} bytes", bytes);
    meter(static_cast<std::int64_t>(bytes));
    return block;
  }
  meter(static_cast<std::int64_t>(bytes));
  const SizeClass size(bytes);
  if (void* block = thread_cache.blocks.take(size)) return block;
  {
    const std::lock_guard lock(shared_mutex());
    if (void* block = shared_cache.take(size)) return block;
  }
  if (void* block = allocate_from_system(size, bytes)) return block;
  const std::lock_guard lock(shared_mutex());
  shared_cache.clear();
  if (void* block = allocate_from_system(size, bytes)) return block;
  fail(ErrorCode::kResourceExhausted, "out of memory for {} bytes", bytes);
}

void release_block(void* block, std::size_t bytes) noexcept {
  meter(-static_cast<std::int64_t>(bytes));
  if (!kRecyclesBlocks) return std::free(block);
  const SizeClass size(bytes);
  ThreadCache& cache = thread_cache;
  if (cache.unrecycled_scopes > 0 && bytes >= kLargeBlock) return std::free(block);
  if (!cache.opened) open_thread_cache();
  if (cache.blocks.bytes() + size.bytes <= cache.capacity) return cache.blocks.put(block, size);
  if (size.bytes > kSharedCacheBytes) return std::free(block);
  const std::lock_guard lock(shared_mutex());
  // Starting afresh drops the sizes that are no longer asked for.
  if (shared_cache.bytes() + size.bytes > kSharedCacheBytes) shared_cache.clear();
  shared_cache.put(block, size);
}

}  // namespace headrace
