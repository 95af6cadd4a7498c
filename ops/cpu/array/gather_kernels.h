#pragma once

#include <headrace/kernel.h>

namespace headrace::cpu {

/// Outputs the slices of `params` that input 1 picks.
void output_gathered(KernelContext& context, const Tensor& params, std::int64_t axis,
                     std::int64_t batch_dims);

}  // namespace headrace::cpu
