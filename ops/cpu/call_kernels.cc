#include <mutex>

#include "core/fail.h"
#include "ops/cpu/kernels.h"
#include "ops/function_runtime.h"
#include "ops/schemas.h"

namespace headrace::cpu {
namespace {

/// Calls one function from any number of threads. Each call borrows the state of an earlier one,
/// and holds the lock only to take it and to give it back.
class FunctionCall {
 public:
  explicit FunctionCall(const KernelSetup& setup)
      : name_(setup.node.attr<FunctionRef>("f").name),
        function_(setup.functions.prepare(setup.node.attr<FunctionRef>("f"))),
        result_dtypes_(setup.node.list_attr<DType>("Tout")) {}

  void run(KernelContext& context) {
    // After an error the state is dropped, with whatever the unfinished call holds.
    State state = take_state();
    for (int i = 0; i < context.input_count(); ++i) state.arguments.push_back(context.input(i));
    const auto results = state.caller->call(state.arguments, {}, context.cancellation());
    check_results(results);
    for (int i = 0; i < std::ssize(results); ++i) context.set_output(i, results[i]->owned());
    state.arguments.clear();
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(state));
  }

 private:
  struct State {
    std::unique_ptr<FunctionCaller> caller;
    std::vector<Tensor> arguments = {};
  };

  State take_state() {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return {function_->make_caller()};
    }
    State state = std::move(idle_.back());
    idle_.pop_back();
    return state;
  }

  void check_results(std::span<const Tensor* const> results) const {
    if (results.size() != result_dtypes_.size()) {
      reject("function '{}' has {} results, but the call expects {}", name_, results.size(),
             result_dtypes_.size());
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i]->dtype() == result_dtypes_[i]) continue;
      reject("result {} of function '{}' is {}, but the call expects {}", i, name_,
             to_string(results[i]->dtype()), to_string(result_dtypes_[i]));
    }
  }

  std::string name_;
  std::shared_ptr<const PreparedFunction> function_;
  std::vector<DType> result_dtypes_;
  std::mutex mutex_;  // guards `idle_`
  std::vector<State> idle_;
};

Kernel make_call(const KernelSetup& setup) {
  return [call = std::make_shared<FunctionCall>(setup)](KernelContext& context) {
    call->run(context);
  };
}

Kernel make_ensure_shape(const KernelSetup& setup) {
  return [shape = shape_attr(setup.node, "shape")](KernelContext& context) {
    const Tensor& input = context.input(0);
    if (!shape.is_compatible_with(input.shape()))
      reject("the shape is {}, but {} is needed", to_string(input.shape()), to_string(shape));
    context.set_output(0, input);
  };
}

}  // namespace

void add_call_kernels(Device& device) {
  for (const char* op : {"PartitionedCall", "StatefulPartitionedCall"}) device.add(op, make_call);
  device.add("EnsureShape", make_ensure_shape);
}

}  // namespace headrace::cpu
