#pragma once

#include <headrace/kernel.h>

namespace headrace::cpu {

/// Outputs `function(string)` for each string of the first input. It must not throw on bad data.
template <class Result, class Function>
void map_strings(KernelContext& context, double ns_per_string, const Function& function) {
  const auto strings = context.input(0).values<std::string>();
  Tensor& output = context.allocate_output(0, kDTypeOf<Result>, context.input(0).shape());
  const auto results = output.mutable_values<Result>();
  context.parallel_for(std::ssize(strings), ns_per_string,
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t i = begin; i < end; ++i)
                           results[i] = function(strings[i]);
                       });
}

}  // namespace headrace::cpu
