#include "ops/cuda/runtime/gpu.h"

#include <algorithm>
#include <bit>

#include "core/ownership.h"

namespace headrace::cuda {
namespace {

thread_local Gpu* running_gpu = nullptr;

// The events for forking and joining streams come before those of a plan's signals.
constexpr int kForkEvent = -2;
constexpr int kJoinEvent = -1;

}  // namespace

Gpu& Gpu::current() {
  if (!running_gpu) fail(ErrorCode::kInternal, "a CUDA kernel was called outside of a run");
  return *running_gpu;
}

Gpu::Gpu(Lane& lane, std::span<const Tensor> feeds, bool checks_each_step, Recording* recording)
    : lane_(lane),
      streams_(recording ? lane.capture_streams : lane.streams),
      outer_(running_gpu),
      feeds_(feeds),
      checks_each_step_(checks_each_step),
      recording_(recording) {
  if (recording_) check(cudaEventRecord(event(kForkEvent), streams_[0]), "capturing a graph");
  running_gpu = this;
}

Gpu::~Gpu() {
  // After an error, the device must be done with the feeds before the caller gets them back.
  for (unsigned busy = recording_ ? 0 : busy_streams_; busy != 0; busy &= busy - 1) {
    cudaStreamSynchronize(streams_[std::countr_zero(busy)]);
  }
  lane_.staging.abandon();
  std::fill_n(lane_.error_flags, errors_.size(), 0);
  running_gpu = outer_;
  ++lane_.epoch;
  lane_.borrowed.clear();
}

void Gpu::note_use(const Tensor& tensor) {
  if (!tensor.is_on_device()) return;
  if (Buffer* buffer = Buffer::of(tensor); buffer && buffer->lane() == &lane_)
    return buffer->note_use(stream_);
  // What a graph reads is held by its plan, or by its recording.
  if (recording_) return;
  lane_.borrowed.push_back(tensor);
}

cudaEvent_t Gpu::event(int signal) {
  while (signal - kForkEvent >= std::ssize(lane_.events)) {
    cudaEvent_t added = nullptr;
    check(cudaEventCreateWithFlags(&added, cudaEventDisableTiming), "making an event");
    lane_.events.push_back(added);
  }
  return lane_.events[signal - kForkEvent];
}

cudaStream_t Gpu::stream() {
  const unsigned bit = 1U << stream_;
  // A stream joins a capture by waiting for an event within it.
  if (recording_ && stream_ != 0 && (busy_streams_ & bit) == 0) {
    check(cudaStreamWaitEvent(streams_[stream_], event(kForkEvent), 0), "capturing a graph");
  }
  busy_streams_ |= bit;
  return streams_[stream_];
}

cudaStream_t Gpu::stream_for_launch() {
  ++launches_;
  return stream();
}

Tensor Gpu::allocate(DType dtype, const Shape& shape) {
  const std::size_t bytes = Tensor::view(dtype, shape, nullptr).byte_size();
  stream();
  const std::shared_ptr<Buffer> buffer = recording_
                                             ? recording_->memory->lend(bytes, stream_)
                                             : std::make_shared<Buffer>(bytes, &lane_, stream_);
  return Tensor::on_device(dtype, shape, buffer->data(), buffer);
}

void Gpu::launch(const std::shared_ptr<const Function>& function, dim3 blocks, dim3 threads,
                 void** arguments, std::size_t shared_bytes) {
  if (recording_) recording_->functions.push_back(function);
  check(cudaLaunchKernel(function->handle(), blocks, threads, arguments, shared_bytes,
                         stream_for_launch()),
        "launching a kernel");
}

void Gpu::copy(void* to, const void* from, std::size_t bytes) {
  if (bytes > 0)
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream_for_launch()),
          "copying on the GPU");
}

void Gpu::zero(void* to, std::size_t bytes) {
  if (bytes > 0)
    check(cudaMemsetAsync(to, 0, bytes, stream_for_launch()), "clearing memory on the GPU");
}

Tensor Gpu::zeros(DType dtype, const Shape& shape) {
  Tensor result = allocate(dtype, shape);
  zero(address(result), result.byte_size());
  return result;
}

Tensor Gpu::duplicate(const Tensor& tensor) {
  Tensor result = allocate(tensor.dtype(), tensor.shape());
  note_use(tensor);
  copy(address(result), tensor.data(), tensor.byte_size());
  return result;
}

void Gpu::upload(void* to, const Tensor& from) {
  lane_.staging.upload(to, from.data(), from.byte_size(), stream(), [this] {
    synchronize();
    stream();
  });
}

void Gpu::download(Tensor& to, const Tensor& from) {
  note_use(from);
  lane_.staging.download(to.mutable_data(), from.data(), from.byte_size(), stream(), [this] {
    synchronize();
    stream();
  });
}

Tensor Gpu::to_device(const Tensor& tensor) {
  constexpr std::uintptr_t kAlignment = 16;
  if (tensor.is_on_device()) {
    return reinterpret_cast<std::uintptr_t>(tensor.data()) % kAlignment == 0 ? tensor
                                                                             : duplicate(tensor);
  }
  if (recording_) {
    // It follows from the feeds' shapes, and so holds for all replays.
    Tensor result = resident_copy(tensor);
    keep_for_replays(result);
    return result;
  }
  Tensor result = allocate(tensor.dtype(), tensor.shape());
  upload(address(result), tensor);
  return result;
}

Tensor Gpu::to_host(const Tensor& tensor) {
  if (!tensor.is_on_device()) return tensor;
  if (recording_) throw CannotCapture();
  Tensor result(tensor.dtype(), tensor.shape());
  download(result, tensor);
  wait();
  return result;
}

void* Gpu::keep_for_replays(const Tensor& tensor) {
  if (recording_) recording_->memory->keep(tensor);
  note_use(tensor);
  return address(tensor);
}

bool Gpu::is_fed(const Tensor& tensor) const {
  return std::ranges::count(feeds_, tensor.device_memory(), &Tensor::device_memory) > 0;
}

int* Gpu::error_flag(std::string_view message) {
  if (errors_.size() == Lane::kErrorFlags) wait();
  errors_.push_back(fmt::format("{}: {}", *label_, message));
  if (recording_) recording_->errors = errors_;
  return lane_.error_flags + errors_.size() - 1;
}

Tensor& Gpu::value_of(Variable& variable) {
  if (!recording_) {
    if (variable.value.has_value() && !variable.value.is_on_device())
      variable.value = to_device(variable.value);
    // It is no step's input, but must not be freed before this stream has read it.
    note_use(variable.value);
    return variable.value;
  }
  auto& uses = recording_->variables;
  const auto known = std::ranges::find(uses, &variable, &Recording::VariableUse::variable);
  if (known != uses.end()) return known->current;
  if (!variable.value.is_on_device()) throw CannotCapture();
  return uses.emplace_back(Recording::VariableUse{&variable, variable.value, variable.value})
      .current;
}

bool Gpu::may_overwrite(const Tensor& tensor) const {
  const Buffer* buffer = Buffer::of(tensor);
  return buffer && buffer->lane() == &lane_ && Ownership::is_sole(tensor) &&
         (buffer->streams_in_use() & ~(1U << stream_)) == 0;
}

void Gpu::begin_step(const DeviceStep& step, const std::string& label,
                     const KernelContext& context) {
  stream_ = step.stream;
  label_ = &label;
  for (const int signal : step.waits)
    check(cudaStreamWaitEvent(stream(), event(signal), 0), "ordering streams");
  for (int i = 0; i < context.input_count(); ++i) note_use(context.input(i));
}

void Gpu::end_step(const DeviceStep& step, bool is_timed) {
  constexpr std::size_t kMostBorrowed = 1 << 16;  // which only a long loop reaches
  if (lane_.borrowed.size() >= kMostBorrowed) {
    wait();
    lane_.borrowed.clear();
  }
  if (step.signal >= 0) check(cudaEventRecord(event(step.signal), stream()), "ordering streams");
  if (is_timed || (checks_each_step_ && !errors_.empty())) wait();
}

void Gpu::join_streams() {
  stream_ = 0;
  for (unsigned others = busy_streams_ & ~1U; others != 0; others &= others - 1) {
    check(cudaEventRecord(event(kJoinEvent), streams_[std::countr_zero(others)]),
          "ordering streams");
    check(cudaStreamWaitEvent(stream(), event(kJoinEvent), 0), "ordering streams");
  }
  busy_streams_ &= 1U;
}

void Gpu::launch_graph(cudaGraphExec_t graph, const Recording& recording) {
  errors_ = recording.errors;
  check(cudaGraphLaunch(graph, stream_for_launch()), "launching a graph");
}

void Gpu::synchronize() {
  if (recording_) throw CannotCapture();
  for (; busy_streams_ != 0; busy_streams_ &= busy_streams_ - 1) {
    check(cudaStreamSynchronize(streams_[std::countr_zero(busy_streams_)]), "work on the GPU");
  }
}

void Gpu::wait() {
  synchronize();
  has_waited_ = true;
  lane_.staging.complete();
  const std::span flags(lane_.error_flags, errors_.size());
  const auto failed = std::ranges::find(flags, 1);
  if (failed != flags.end())
    throw NodeError(ErrorCode::kInvalidArgument, errors_[failed - flags.begin()]);
  errors_.clear();
}

}  // namespace headrace::cuda
