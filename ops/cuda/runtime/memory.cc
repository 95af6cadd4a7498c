#include "ops/cuda/runtime/memory.h"

#include <bit>

#include "core/fail.h"

namespace headrace::cuda {
namespace {

void copy_and_wait(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                   cudaStream_t stream = Context::get().copy_stream) {
  const DeviceScope scope;
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, kind, stream), "copying");
  check(cudaStreamSynchronize(stream), "copying");
}

/// A stream on which a free follows the work of all these, and holds none of them up.
cudaStream_t stream_after(const Lane& lane, unsigned streams) {
  const Context& context = Context::get();
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  for (; streams != 0; streams &= streams - 1) {
    cudaEventRecord(event, lane.streams[std::countr_zero(streams)]);
    cudaStreamWaitEvent(context.free_stream, event, 0);
  }
  cudaEventDestroy(event);
  return context.free_stream;
}

class ForeignMemory final : public DeviceMemory {
 public:
  explicit ForeignMemory(std::shared_ptr<void> owner) : owner_(std::move(owner)) {}
  int device() const override { return Context::get().device; }
  void copy_to_host(const void* from, void* to, std::size_t bytes) const override {
    copy_and_wait(to, from, bytes, cudaMemcpyDeviceToHost);
  }

 private:
  std::shared_ptr<void> owner_;
};

}  // namespace

Buffer::Buffer(std::size_t bytes, Lane* lane, int stream)
    : bytes_(bytes), lane_(lane), first_stream_(stream) {
  if (lane) note_use(stream);
  if (bytes == 0) return;
  if (lane) data_ = lane->idle_blocks.take(bytes, stream);
  if (data_) return;
  const auto allocate = [&] {
    return cudaMallocFromPoolAsync(&data_, bytes, Context::get().pool, this->stream(stream));
  };
  cudaError_t status = allocate();
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    Lane::free_idle_blocks();
    status = allocate();
  }
  if (status != cudaSuccess)
    check(status, fmt::format("allocating {} bytes on the GPU", bytes).c_str());
}

Buffer::Buffer(void* data, std::size_t bytes, int stream, std::shared_ptr<GraphMemory> lender)
    : data_(data), bytes_(bytes), lane_(&lender->lane()), lender_(std::move(lender)) {
  note_use(stream);
}

Buffer::~Buffer() {
  const unsigned streams = streams_in_use();
  if (lender_) {
    if (std::has_single_bit(streams)) lender_->take_back(data_, bytes_, std::countr_zero(streams));
  } else if (data_ && lane_ && std::popcount(streams) <= 1) {
    lane_->idle_blocks.put(
        {data_, bytes_, streams == 0 ? first_stream_ : std::countr_zero(streams)});
  } else if (data_) {
    const DeviceScope scope;
    cudaFreeAsync(data_, lane_ ? stream_after(*lane_, streams) : stream(0));
  }
}

/// Variables change on stream 0, so this sees each update that has been started.
void Buffer::copy_to_host(const void* from, void* to, std::size_t bytes) const {
  copy_and_wait(to, from, bytes, cudaMemcpyDeviceToHost, stream(0));
}

std::shared_ptr<Buffer> GraphMemory::lend(std::size_t bytes, int stream) {
  const auto fit = idle_[stream].lower_bound(bytes);
  if (fit == idle_[stream].end() || fit->first > 2 * bytes) {
    // Graphs are launched on stream 0, and so after this allocation.
    void* data = blocks_.emplace_back(std::make_unique<Buffer>(bytes, &lane_))->data();
    return std::make_shared<Buffer>(data, bytes, stream, shared_from_this());
  }
  const auto block = idle_[stream].extract(fit);
  return std::make_shared<Buffer>(block.mapped(), block.key(), stream, shared_from_this());
}

Tensor resident_copy(const Tensor& tensor) {
  const DeviceScope scope;
  const auto buffer = std::make_shared<Buffer>(tensor.byte_size(), nullptr);
  copy_and_wait(buffer->data(), tensor.data(), tensor.byte_size(), cudaMemcpyHostToDevice);
  return Tensor::on_device(tensor.dtype(), tensor.shape(), buffer->data(), buffer);
}

std::shared_ptr<DeviceMemory> foreign_memory(std::shared_ptr<void> owner) {
  return std::make_shared<ForeignMemory>(std::move(owner));
}

}  // namespace headrace::cuda
