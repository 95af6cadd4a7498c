#include "ops/cuda/runtime/lane.h"

#include <algorithm>
#include <mutex>

namespace headrace::cuda {
namespace {

struct LanePool {
  struct Entry {
    Lane* lane;
    bool is_free;
  };

  static LanePool& get() {
    static auto& pool = *new LanePool;
    return pool;
  }

  std::mutex mutex;
  std::vector<Entry> entries;
};

constexpr std::size_t kIdleShareOfMemory = 256;

}  // namespace

Lane::Lane()
    // Errors are left to the next run. At exit, the runtime may be gone already.
    : idle_blocks(Context::get().memory_bytes / kIdleShareOfMemory,
                  [this](const IdleBlocks::Block& block) {
                    const DeviceScope scope;
                    cudaFreeAsync(block.data, streams[block.stream]);
                  }) {
  constexpr const char* kDoing = "making a run's streams";
  for (cudaStream_t& stream : streams)
    check(cudaStreamCreateWithFlags(&stream, cudaStreamDefault), kDoing);
  for (cudaStream_t& stream : capture_streams)
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), kDoing);

  void* memory = nullptr;
  check(cudaHostAlloc(&memory, kErrorFlags * sizeof(int), cudaHostAllocMapped), kDoing);
  error_flags = static_cast<int*>(memory);
  std::fill_n(error_flags, kErrorFlags, 0);

  constexpr std::size_t kArrivalBytes = kStreamCount * sizeof(*arrivals);
  check(cudaMallocFromPoolAsync(&memory, kArrivalBytes, Context::get().pool, streams[0]), kDoing);
  check(cudaMemsetAsync(memory, 0, kArrivalBytes, streams[0]), kDoing);
  check(cudaStreamSynchronize(streams[0]), kDoing);
  arrivals = static_cast<std::uint32_t*>(memory);
}

Lane::Loan Lane::take(const Lane* preferred) {
  LanePool& pool = LanePool::get();
  std::unique_lock lock(pool.mutex);
  auto entry = std::ranges::find(pool.entries, preferred, &LanePool::Entry::lane);
  if (entry == pool.entries.end() || !entry->is_free)
    entry = std::ranges::find(pool.entries, true, &LanePool::Entry::is_free);
  if (entry != pool.entries.end()) {
    entry->is_free = false;
    return Loan(entry->lane);
  }
  lock.unlock();  // pinning memory takes milliseconds
  auto* const lane = new Lane;
  lock.lock();
  pool.entries.push_back({lane, false});
  return Loan(lane);
}

void Lane::GiveBack::operator()(Lane* lane) const {
  LanePool& pool = LanePool::get();
  const std::lock_guard lock(pool.mutex);
  std::ranges::find(pool.entries, lane, &LanePool::Entry::lane)->is_free = true;
}

void Lane::free_idle_blocks() {
  LanePool& pool = LanePool::get();
  const std::lock_guard lock(pool.mutex);
  for (const LanePool::Entry& entry : pool.entries) entry.lane->idle_blocks.clear();
}

}  // namespace headrace::cuda
