#include "ops/cuda/runtime/retired_tensors.h"

#include <mutex>
#include <utility>
#include <vector>

#include "ops/cuda/runtime/context.h"

namespace headrace::cuda {
namespace {

struct RetiredTensors {
  static RetiredTensors& get() {
    static auto& retired = *new RetiredTensors;  // at exit, the runtime may be gone already
    return retired;
  }

  std::mutex mutex;
  std::vector<Tensor> tensors;
};

}  // namespace

void retire_tensor(Tensor lent) {
  RetiredTensors& retired = RetiredTensors::get();
  const std::lock_guard lock(retired.mutex);
  retired.tensors.push_back(std::move(lent));
}

void free_retired_tensors() {
  RetiredTensors& retired = RetiredTensors::get();
  std::unique_lock lock(retired.mutex);
  const std::vector<Tensor> tensors = std::exchange(retired.tensors, {});
  lock.unlock();
  if (tensors.empty()) return;
  const DeviceScope scope;
  const std::lock_guard no_captures(Context::get().capture_mutex);
  check(cudaDeviceSynchronize(), "waiting for the readers of earlier results");
}

}  // namespace headrace::cuda
