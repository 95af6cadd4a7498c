#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <headrace/node.h>

namespace headrace {

class FunctionRuntime;
class ResourceManager;
class Workers;

/// One thread's view of whether its run should stop.
class Cancellation {
 public:
  /// `poll`, if given, is asked after about each millisecond of work whether to cancel.
  explicit Cancellation(std::atomic<bool>& cancelled, const std::function<bool()>* poll = nullptr)
      : cancelled_(cancelled), poll_(poll) {}

  /// Throws kCancelled if the run is to stop. A loop that may be long calls this as it goes, with
  /// the work of one round.
  void check(std::int64_t work_ns) {
    until_poll_ns_ -= work_ns;
    if (until_poll_ns_ < 0 || cancelled_.load(std::memory_order_relaxed)) poll();
  }
  std::atomic<bool>& flag() const { return cancelled_; }

 private:
  static constexpr std::int64_t kPollIntervalNs = 1'000'000;
  void poll();

  std::atomic<bool>& cancelled_;
  const std::function<bool()>* poll_;
  std::int64_t until_poll_ns_ = kPollIntervalNs;
};

namespace detail {

/// Less work than this is done on the spot: handing it out would take longer.
inline constexpr double kLeastSharedNs = 12'000;

/// Where a run keeps one value.
struct Slot {
  const Tensor* value = nullptr;   // `owned`, or a tensor that outlives the run
  std::atomic<int> uses_left = 0;  // counted only while `owned` has a buffer to free
  Tensor owned;
};

}  // namespace detail

/// A kernel's inputs, outputs and threads for one call. The inputs have the dtypes that the node
/// declares; the kernel must check their shapes, and must set every output.
class KernelContext {
 public:
  int input_count() const { return static_cast<int>(inputs_.size()); }
  const Tensor& input(int i) const { return *slots_[inputs_[i]].value; }

  /// A new output, with its numbers uninitialized.
  Tensor& allocate_output(int i, DType dtype, const Shape& shape) {
    detail::Slot& slot = outputs_[i];
    slot.owned.reset(dtype, shape);
    slot.value = &slot.owned;
    return slot.owned;
  }

  /// The memory of a new output, which is that of an input of its size if nothing else will read
  /// that input. For kernels that read each element before they write it.
  void* allocate_output_in_place(int i, DType dtype, const Shape& shape);

  void set_output(int i, Tensor tensor) {
    outputs_[i].owned = std::move(tensor);
    outputs_[i].value = &outputs_[i].owned;
  }

  /// Outputs a tensor that the kernel keeps unchanged, without even counting a reference.
  void lend_output(int i, const Tensor& tensor) { outputs_[i].value = &tensor; }

  /// Calls `body(begin, end)` on ranges that cover [0, count) once, perhaps on several threads.
  /// Results must not depend on where the ranges are cut. Safe to call with a lock held.
  template <class Body>
  void parallel_for(std::int64_t count, double ns_per_item, const Body& body) const {
    const double total_ns = static_cast<double>(count) * ns_per_item;
    if (count > 1 && total_ns >= detail::kLeastSharedNs) {
      share(count, total_ns, std::cref(body));
    } else if (count > 0) {
      body(std::int64_t{0}, count);
    }
  }

  Cancellation& cancellation() const { return cancellation_; }

 private:
  friend struct Contexts;
  KernelContext(detail::Slot* slots, std::span<const int> inputs, detail::Slot* outputs,
                Workers& workers, Cancellation& cancellation)
      : slots_(slots),
        inputs_(inputs),
        outputs_(outputs),
        workers_(workers),
        cancellation_(cancellation) {}
  void share(std::int64_t count, double total_ns,
             const std::function<void(std::int64_t, std::int64_t)>& body) const;

  detail::Slot* slots_;
  std::span<const int> inputs_;
  detail::Slot* outputs_;
  Workers& workers_;
  Cancellation& cancellation_;
};

/// Runs one node. It may be called from many threads at once, and throws Error to fail the run.
using Kernel = std::function<void(KernelContext&)>;

/// What a kernel is made from. The node does not outlive the factory's call.
struct KernelSetup {
  const Node& node;
  ResourceManager& resources;  // these two are opaque outside the library
  FunctionRuntime& functions;
};
using KernelFactory = std::function<Kernel(const KernelSetup&)>;

/// The kernels of one kind of processor, by op. Thread-safe.
class Device {
 public:
  explicit Device(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  /// Throws if the op has a kernel already.
  void add(const std::string& op, KernelFactory factory);
  /// For a kernel that needs nothing of its node.
  void add_simple(const std::string& op, Kernel kernel);
  /// For an op that is defined again. Kernels that have been made stay as they are.
  void remove(const std::string& op);
  bool has_kernel(std::string_view op) const;
  Kernel make_kernel(const KernelSetup& setup) const;

 private:
  std::string name_;
  mutable std::mutex mutex_;
  std::map<std::string, KernelFactory, std::less<>> factories_;
};

}  // namespace headrace
