#pragma once

#include <deque>

#include "ops/cuda/codegen/compiler.h"
#include "ops/cuda/runtime/memory.h"
#include "ops/runtime/resources.h"

namespace headrace::cuda {

/// An error that names its node already.
struct NodeError : Error {
  using Error::Error;
};

/// Puts the node's label on an error of `work` that has none.
template <class Work>
void naming_errors(const std::string& label, const Work& work) {
  try {
    work();
  } catch (const NodeError&) {
    throw;
  } catch (...) {
    try {
      rethrow_in(label);
    } catch (const Error& error) {
      throw NodeError(error.code(), error.what());
    }
  }
}

/// Thrown where a kernel that is being captured needs the host to wait for the device.
struct CannotCapture : NodeError {
  CannotCapture() : NodeError(ErrorCode::kInternal, "the run cannot be captured") {}
};

/// What a run leaves for its replays, besides the graph itself.
struct Recording {
  struct VariableUse {
    Variable* variable;
    Tensor original;
    Tensor current;  // takes the variable's place while the run is captured
  };

  explicit Recording(Lane& lane) : memory(std::make_shared<GraphMemory>(lane)) {}

  std::shared_ptr<GraphMemory> memory;
  std::deque<VariableUse> variables;
  std::vector<std::shared_ptr<const Function>> functions;
  std::vector<std::string> errors;  // by flag
};

/// The device during one run, as the running kernel sees it. All work goes to the current stream,
/// and may be captured instead of being done.
class Gpu {
 public:
  /// Of the run on this thread.
  static Gpu& current();

  /// The run must have its session's turn. With a `recording`, it is captured.
  Gpu(Lane& lane, std::span<const Tensor> feeds, bool checks_each_step, Recording* recording);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  /// Waits for whatever was started.
  ~Gpu();

  // For kernels.

  /// For a library call, which counts as a launch.
  cudaStream_t stream_for_launch();
  /// The current stream's own T, such as a library's handle. It is made on first use, and kept.
  template <class T>
  T& tool() {
    std::shared_ptr<void>& tool = lane_.tools[stream_][typeid(T)];
    if (!tool) tool = std::make_shared<T>();
    return *static_cast<T*>(tool.get());
  }

  /// Uninitialized, and aligned to 256 bytes. It may be dropped as soon as its last use is
  /// launched.
  Tensor allocate(DType dtype, const Shape& shape);
  /// Null if it has no elements.
  static void* address(const Tensor& tensor) {
    return tensor.size() == 0 ? nullptr : const_cast<void*>(tensor.data());
  }

  void launch(const std::shared_ptr<const Function>& function, dim3 blocks, dim3 threads,
              void** arguments, std::size_t shared_bytes = 0);
  /// The arguments must have the types of the kernel's parameters.
  template <class... Arguments>
  void launch_with(const std::shared_ptr<const Function>& function, dim3 blocks, dim3 threads,
                   std::size_t shared_bytes, Arguments... arguments) {
    launch(function, blocks, threads,
           std::array<void*, sizeof...(Arguments)>{static_cast<void*>(&arguments)...}.data(),
           shared_bytes);
  }
  void copy(void* to, const void* from, std::size_t bytes);
  void zero(void* to, std::size_t bytes);
  Tensor zeros(DType dtype, const Shape& shape);
  Tensor duplicate(const Tensor& tensor);

  /// Each gives a tensor that is there already as it is; on the device, aligned to 16 bytes at
  /// least.
  Tensor to_device(const Tensor& tensor);
  /// Waits for the device, and raises its errors.
  Tensor to_host(const Tensor& tensor);

  /// The address of a device tensor that the kernel keeps, and may drop before a replay.
  void* keep_for_replays(const Tensor& tensor);
  /// Whether its memory is that of a feed.
  bool is_fed(const Tensor& tensor) const;

  /// The counter for `is_last_block`. A stream's kernels run one after the other, and so share one.
  std::uint32_t* arrivals() const { return lane_.arrivals + stream_; }
  /// A flag for a kernel to set to 1, which then fails the node with this message.
  int* error_flag(std::string_view message);

  /// The variable's value, on the device if it has one. Its mutex must be held.
  Tensor& value_of(Variable& variable);
  /// Whether nothing else has the tensor's memory, and no other stream may still be reading it.
  bool may_overwrite(const Tensor& tensor) const;

  // For the steps and the run around them.

  void begin_step(const DeviceStep& step, const std::string& label, const KernelContext& context);
  void end_step(const DeviceStep& step, bool is_timed);
  /// What errors are said to come from, until the next call.
  void set_label(const std::string& label) { label_ = &label; }
  /// Continues on stream 0, after the work of all others.
  void join_streams();
  void upload(void* to, const Tensor& from);
  /// `to` is filled by the next `wait`, and must stay where it is until then.
  void download(Tensor& to, const Tensor& from);
  void launch_graph(cudaGraphExec_t graph, const Recording& recording);
  /// Waits for all work, and raises its errors.
  void wait();
  int launches() const { return launches_; }
  bool has_waited() const { return has_waited_; }

 private:
  /// Keeps the tensor's memory from being reused before the current stream is done with it.
  void note_use(const Tensor& tensor);
  cudaStream_t stream();
  cudaEvent_t event(int signal);
  void synchronize();

  Lane& lane_;
  const Lane::Streams& streams_;
  Gpu* outer_;  // a kernel on the host may run another session
  std::span<const Tensor> feeds_;
  bool checks_each_step_;
  Recording* recording_;
  int stream_ = 0;
  unsigned busy_streams_ = 0;
  const std::string* label_ = nullptr;
  std::vector<std::string> errors_;  // by flag
  int launches_ = 0;
  bool has_waited_ = false;
};

}  // namespace headrace::cuda
