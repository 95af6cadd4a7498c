#pragma once

#include <map>

#include <headrace/tensor.h>

#include "ops/cuda/runtime/context.h"

namespace headrace::cuda {

class GraphMemory;

/// Memory from the pool, freed in the order of the streams that have used it.
class Buffer final : public DeviceMemory {
 public:
  Buffer(std::size_t bytes, int stream);
  /// On loan from a graph that is being captured.
  Buffer(void* data, std::size_t bytes, int stream, std::shared_ptr<GraphMemory> lender);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() override;

  /// Null unless the tensor's memory is ours.
  static Buffer* of(const Tensor& tensor) { return dynamic_cast<Buffer*>(tensor.device_memory()); }

  void* data() const { return data_; }
  void note_use(int stream) {
    streams_ = streams_in_use() | (1U << stream);
    epoch_ = Context::get().epoch;
  }
  /// One bit for each stream on which work with this buffer may be unfinished.
  unsigned streams_in_use() const { return epoch_ == Context::get().epoch ? streams_ : 0; }

  int device() const override { return Context::get().device; }
  void copy_to_host(const void* from, void* to, std::size_t bytes) const override;

 private:
  void* data_ = nullptr;
  std::size_t bytes_;
  int first_stream_ = 0;
  std::shared_ptr<GraphMemory> lender_;
  unsigned streams_ = 0;
  std::uint64_t epoch_ = 0;
};

/// The memory whose addresses a captured graph holds. A buffer that one stream is done with serves
/// that stream again.
class GraphMemory : public std::enable_shared_from_this<GraphMemory> {
 public:
  std::shared_ptr<Buffer> lend(std::size_t bytes, int stream);
  void take_back(void* data, std::size_t bytes, int stream) { idle_[stream].emplace(bytes, data); }
  void keep(Tensor tensor) { kept_.push_back(std::move(tensor)); }

 private:
  std::vector<std::unique_ptr<Buffer>> blocks_;
  std::array<std::multimap<std::size_t, void*>, kStreamCount> idle_;
  std::vector<Tensor> kept_;
};

/// Copies a host tensor to the device, outside of any run's streams, and waits until it is there.
Tensor resident_copy(const Tensor& tensor);

/// Memory that another library allocated on our GPU, with whatever keeps it alive.
std::shared_ptr<DeviceMemory> foreign_memory(std::shared_ptr<void> owner);

}  // namespace headrace::cuda
