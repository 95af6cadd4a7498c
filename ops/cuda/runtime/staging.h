#pragma once

#include <functional>
#include <vector>

#include "ops/cuda/runtime/context.h"

namespace headrace::cuda {

/// The pinned memory through which runs copy to and from the device. Long copies go in pieces, so
/// that the device moves one while the host fills the next.
class Staging {
 public:
  /// Waits for all streams that have copies in flight.
  using Wait = std::function<void()>;

  Staging();

  void upload(void* to, const void* from, std::size_t bytes, cudaStream_t stream, const Wait& wait);
  /// `to` is filled by the next `complete`.
  void download(void* to, const void* from, std::size_t bytes, cudaStream_t stream,
                const Wait& wait);

  /// To be called once the streams have been waited for.
  void complete();
  /// The same, where the downloads' targets may be gone.
  void abandon();

 private:
  struct Download {
    void* to;
    const std::byte* staged;
    std::size_t bytes;
  };

  std::byte* take(std::size_t bytes, const Wait& wait);

  std::byte* memory_ = nullptr;
  std::size_t used_ = 0;
  std::vector<Download> downloads_;
};

}  // namespace headrace::cuda
