#include "ops/cpu/base/function_call.h"

#include "core/fail.h"

namespace headrace::cpu {

FunctionCall::FunctionCall(const KernelSetup& setup, const FunctionRef& function)
    : name_(function.name),
      function_(setup.functions.prepare(function)),
      result_types_(setup.node.outputs) {}

void FunctionCall::run(KernelContext& context, int first_input) {
  State state = idle_.take([&] { return State{function_->make_caller()}; });
  for (int i = first_input; i < context.input_count(); ++i)
    state.arguments.push_back(context.input(i));
  const auto results = state.caller->call(state.arguments, {}, context.cancellation());
  check_results(results);
  for (int i = 0; i < std::ssize(results); ++i) context.set_output(i, results[i]->owned());
  state.caller->release_results();
  state.arguments.clear();
  idle_.give_back(std::move(state));
}

void FunctionCall::check_results(std::span<const Tensor* const> results) const {
  if (results.size() != result_types_.size()) {
    reject("function '{}' has {} results, but the call expects {}", name_, results.size(),
           result_types_.size());
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Type& expected = result_types_[i];
    if (expected.admits(*results[i])) continue;
    const bool is_dtype = results[i]->dtype() != expected.dtype;
    reject("result {} of function '{}' is {}, but the call expects {}", i, name_,
           is_dtype ? to_string(results[i]->dtype()) : to_string(results[i]->shape()),
           is_dtype ? to_string(expected.dtype) : to_string(expected.shape));
  }
}

}  // namespace headrace::cpu
