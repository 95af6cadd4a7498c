#pragma once

#include <atomic>
#include <cstddef>

namespace headrace::emulated {

/// What tests can read and set of the emulated GPU.
struct Controls {
  std::atomic<long> launches = 0;  // of kernels, outside of graphs
  std::atomic<long> graph_launches = 0;
  std::atomic<long> synchronizations = 0;
  std::atomic<std::size_t> downloaded_bytes = 0;
  std::atomic<std::size_t> uploaded_bytes = 0;
  std::atomic<std::size_t> allocated_bytes = 0;
  std::atomic<std::size_t> memory_limit = std::size_t{4} << 30;
  /// Zeroed memory that both sides can use, and that costs nothing until it is touched.
  void* (*map_pinned)(std::size_t bytes) = nullptr;
};

}  // namespace headrace::emulated

extern "C" [[gnu::visibility("default")]] headrace::emulated::Controls* headrace_emulated_gpu();
