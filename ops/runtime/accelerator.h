#pragma once

#include <headrace/graph.h>
#include <headrace/kernel.h>

// What a session needs of a back end whose kernels run on a device with memory of its own.
namespace headrace {

/// Our ops for the copies that placement inserts. Each passes on a value that is there already.
inline constexpr const char* kToDeviceOp = "_ToDevice";
inline constexpr const char* kToHostOp = "_ToHost";

/// Work on one stream runs in order. Everything with an effect is on stream 0.
inline constexpr int kStreamCount = 4;

/// When a node's work on the device may start. Signals are numbered within a plan.
struct DeviceStep {
  int stream = 0;
  std::vector<int> waits = {};  // for the signals of producers on other streams
  int signal = -1;
};

struct DevicePlanFacts {
  /// Whether what the host computes follows from the feeds' shapes alone, so that the work that it
  /// gives the device is the same in each run.
  bool is_replayable = true;
  /// Whether an error must be raised before the next node runs, not at the end of the run.
  bool has_effects = false;
};

/// Runs one plan. The runs of a session take turns, and each returns when its work is done.
class DeviceRunner {
 public:
  using Steps = std::function<void(std::span<const Tensor> feeds, std::vector<Tensor>& results)>;

  virtual ~DeviceRunner() = default;
  /// `steps` calls the plan's kernels in order, on this thread.
  virtual void run(std::span<const Tensor> feeds, std::vector<Tensor>& results,
                   bool keeps_on_device, const Steps& steps) = 0;
};

class Accelerator {
 public:
  virtual ~Accelerator() = default;

  // These need no device.
  virtual bool has_kernel(std::string_view op) const = 0;
  /// Why the node must run on the host, or empty if it need not.
  virtual std::string obstacle(const Module& module, const Node& node) const = 0;
  /// Whether the kernel takes this input in the host's memory, as it does axes and sizes.
  virtual bool reads_on_host(const Node& node, int input) const = 0;
  /// Whether the kernel only hands input 0 on, and so is as cheap on either side.
  virtual bool only_forwards(const Node& node) const = 0;
  /// Whether the kernel is sure to give the bits that the host's gives.
  virtual bool rounds_as_host(const Node& node) const = 0;

  /// Throws, saying what is missing, unless there is a device to run on. Returns its name.
  virtual std::string start() = 0;
  /// For memory on the device with this number that another library allocated. `owner` keeps it.
  virtual Tensor borrow(DType dtype, const Shape& shape, const void* data, int device,
                        std::shared_ptr<void> owner) = 0;
  virtual Tensor to_device(const Tensor& tensor) = 0;
  /// Takes a tensor that another library has let go of, but may still be reading on any stream.
  virtual void retire(Tensor lent) = 0;
  /// The kernel's errors name its node. With `is_timed`, it returns only when its work is done.
  /// `host` has the kernels for what the device's leave to the host.
  virtual Kernel make_kernel(const KernelSetup& setup, const Device& host, const DeviceStep& step,
                             bool is_timed) = 0;
  virtual std::unique_ptr<DeviceRunner> make_runner(const DevicePlanFacts& facts,
                                                    ResourceManager& session) = 0;
};

}  // namespace headrace

/// The one symbol of the CUDA module.
extern "C" [[gnu::visibility("default")]] headrace::Accelerator* headrace_cuda_accelerator();
