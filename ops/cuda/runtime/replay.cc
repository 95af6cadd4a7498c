#include "ops/cuda/runtime/replay.h"

#include <algorithm>

namespace headrace::cuda {

Replay::Replay(Lane& lane, std::span<const Tensor> feeds, const DevicePlanFacts& facts,
               const DeviceRunner::Steps& steps)
    : recording_(lane) {
  for (const Tensor& feed : feeds) {
    const auto buffer = std::make_shared<Buffer>(feed.byte_size(), &lane);
    feeds_.push_back(Tensor::on_device(feed.dtype(), feed.shape(), buffer->data(), buffer));
  }
  constexpr const char* kDoing = "capturing a graph";
  const std::shared_lock lock(Context::get().capture_mutex);
  cudaStream_t origin = lane.capture_streams[0];
  // Relaxed, since memory is allocated meanwhile, and other threads go on using CUDA.
  check(cudaStreamBeginCapture(origin, cudaStreamCaptureModeRelaxed), kDoing);
  std::exception_ptr error;
  try {
    Gpu gpu(lane, feeds_, facts.has_effects, &recording_);
    try {
      steps(feeds_, results_);
      gpu.join_streams();
      write_variables_back(gpu);
    } catch (...) {
      gpu.join_streams();
      throw;
    }
  } catch (...) {
    error = std::current_exception();
  }
  cudaGraph_t graph = nullptr;
  cudaError_t status = cudaStreamEndCapture(origin, &graph);
  if (status == cudaSuccess && !error) status = cudaGraphInstantiate(&graph_, graph, 0);
  if (graph) cudaGraphDestroy(graph);
  check(status, kDoing);
  if (error) std::rethrow_exception(error);
}

Replay::~Replay() { cudaGraphExecDestroy(graph_); }

/// A new value is computed in the graph's memory, and copied last to where the variable is.
void Replay::write_variables_back(Gpu& gpu) {
  for (const auto& [variable, original, current] : recording_.variables) {
    if (current.shape() != original.shape()) throw CannotCapture();
    guards_.push_back(
        {variable, original.data(), original.shape(), current.data() != original.data()});
  }
  const auto save_from_overwriting = [&](Tensor& tensor) {
    const auto is_its = [&](const Guard& guard) {
      return guard.is_written && guard.data == tensor.data();
    };
    if (std::ranges::any_of(guards_, is_its)) tensor = gpu.duplicate(tensor);
  };
  std::ranges::for_each(results_, save_from_overwriting);
  for (auto& use : recording_.variables) save_from_overwriting(use.current);
  for (const auto& [variable, original, current] : recording_.variables) {
    if (current.data() != original.data())
      gpu.copy(Gpu::address(original), current.data(), current.byte_size());
  }
  recording_.variables.clear();
  // A result that is a variable's own memory would keep other runs from updating that in place.
  for (Tensor& result : results_) {
    if (std::ranges::count(guards_, result.data(), &Guard::data) > 0)
      result = gpu.duplicate(result);
  }
}

bool Replay::launch(Gpu& gpu, std::span<const Tensor> feeds, std::vector<Tensor>& results,
                    std::vector<Tensor>& held) const {
  for (const Guard& guard : guards_) {
    const auto lock = lock_resource(guard.variable->mutex);
    const Tensor& value = guard.variable->value;
    if (!value.is_on_device() || value.data() != guard.data || value.shape() != guard.shape ||
        (guard.is_written && !gpu.may_overwrite(value))) {
      return false;
    }
    held.push_back(value);
  }
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    void* place = Gpu::address(feeds_[i]);
    feeds[i].is_on_device() ? gpu.copy(place, feeds[i].data(), feeds[i].byte_size())
                            : gpu.upload(place, feeds[i]);
  }
  gpu.launch_graph(graph_, recording_);
  results = results_;
  return true;
}

}  // namespace headrace::cuda
