#pragma once

#include <string>
#include <vector>

#include "ops/cpu/base/idle_pool.h"
#include "ops/runtime/function_runtime.h"

namespace headrace::cpu {

/// Calls one function from any number of threads.
class FunctionCall {
 public:
  /// The function's results are to be the node's outputs.
  FunctionCall(const KernelSetup& setup, const FunctionRef& function);

  /// The arguments are the inputs from `first_input` on.
  void run(KernelContext& context, int first_input);

 private:
  struct State {
    std::unique_ptr<FunctionCaller> caller;
    std::vector<Tensor> arguments = {};
  };

  void check_results(std::span<const Tensor* const> results) const;

  std::string name_;
  std::shared_ptr<const PreparedFunction> function_;
  std::vector<Type> result_types_;
  IdlePool<State> idle_;
};

}  // namespace headrace::cpu
