#pragma once

#include <map>

#include <headrace/tensor.h>

#include "ops/cuda/runtime/lane.h"

namespace headrace::cuda {

class GraphMemory;

/// Memory from the pool, freed in the order of the streams that have used it. Only the runs of its
/// own lane write to it, and note their uses. Any other run holds it until its work is done.
class Buffer final : public DeviceMemory {
 public:
  /// Without a lane, it is for a copy on the context's stream, after which it is only read.
  Buffer(std::size_t bytes, Lane* lane, int stream = 0);
  /// On loan from a graph that is being captured.
  Buffer(void* data, std::size_t bytes, int stream, std::shared_ptr<GraphMemory> lender);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() override;

  /// Null unless the tensor's memory is ours.
  static Buffer* of(const Tensor& tensor) { return dynamic_cast<Buffer*>(tensor.device_memory()); }

  void* data() const { return data_; }
  const Lane* lane() const { return lane_; }
  void note_use(int stream) {
    streams_ = streams_in_use() | (1U << stream);
    epoch_ = lane_->epoch;
  }
  /// One bit for each stream on which work with this buffer may be unfinished.
  unsigned streams_in_use() const { return lane_ && epoch_ == lane_->epoch ? streams_ : 0; }

  int device() const override { return Context::get().device; }
  void copy_to_host(const void* from, void* to, std::size_t bytes) const override;

 private:
  cudaStream_t stream(int index) const {
    return lane_ ? lane_->streams[index] : Context::get().copy_stream;
  }

  void* data_ = nullptr;
  std::size_t bytes_;
  Lane* lane_;
  int first_stream_ = 0;
  std::shared_ptr<GraphMemory> lender_;
  unsigned streams_ = 0;
  std::uint64_t epoch_ = 0;
};

/// The memory whose addresses a captured graph holds. A buffer that one stream is done with serves
/// that stream again.
class GraphMemory : public std::enable_shared_from_this<GraphMemory> {
 public:
  explicit GraphMemory(Lane& lane) : lane_(lane) {}

  Lane& lane() const { return lane_; }
  std::shared_ptr<Buffer> lend(std::size_t bytes, int stream);
  void take_back(void* data, std::size_t bytes, int stream) { idle_[stream].emplace(bytes, data); }
  void keep(Tensor tensor) { kept_.push_back(std::move(tensor)); }

 private:
  Lane& lane_;
  std::vector<std::unique_ptr<Buffer>> blocks_;
  std::array<std::multimap<std::size_t, void*>, kStreamCount> idle_;
  std::vector<Tensor> kept_;
};

/// Copies a host tensor to the device, outside of any run's streams, and waits until it is there.
Tensor resident_copy(const Tensor& tensor);

/// Memory that another library allocated on our GPU, with whatever keeps it alive.
std::shared_ptr<DeviceMemory> foreign_memory(std::shared_ptr<void> owner);

}  // namespace headrace::cuda
