#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <typeindex>
#include <vector>

#include "ops/cuda/runtime/idle_blocks.h"
#include "ops/cuda/runtime/staging.h"

namespace headrace::cuda {

/// All that one run needs to itself. Runs that overlap have different lanes. A lane is never
/// destroyed, since buffers and captured graphs go on naming it.
struct Lane {
  using Streams = std::array<cudaStream_t, kStreamCount>;
  struct GiveBack {
    void operator()(Lane* lane) const;
  };
  using Loan = std::unique_ptr<Lane, GiveBack>;

  static constexpr std::size_t kErrorFlags = 1024;

  /// `preferred` if that is free, or else the oldest free one, or a new one.
  static Loan take(const Lane* preferred);
  /// Gives the idle blocks of all lanes back to the pool.
  static void free_idle_blocks();

  /// These keep order with the legacy default stream, on which other libraries hand tensors over.
  Streams streams{};
  /// Those above may get frees and copies from any thread, which must not end up in a graph.
  Streams capture_streams{};
  std::uint32_t* arrivals = nullptr;  // on the device, one for each stream
  int* error_flags = nullptr;         // in the host's memory, at the same address on both sides
  Staging staging;
  IdleBlocks idle_blocks;
  std::vector<cudaEvent_t> events;
  /// Counts its runs. All work of earlier ones is done.
  std::atomic<std::uint64_t> epoch = 1;
  /// The tensors of other lanes, or of none, that its unfinished work may read.
  std::vector<Tensor> borrowed;
  /// What kernels keep for each stream, by its type.
  std::array<std::map<std::type_index, std::shared_ptr<void>>, kStreamCount> tools;

 private:
  Lane();
};

}  // namespace headrace::cuda
