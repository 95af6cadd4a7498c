#pragma once

#include <functional>

#include <headrace/kernel.h>

#include "core/philox.h"

// The samplers that take more than a shape, with TensorFlow's numbers. Each sets output 0.
namespace headrace::cpu {

/// Gives a generator of which that many calls are the caller's alone.
using ReserveCalls = std::function<Philox(std::uint64_t count)>;

/// Draws as many classes as input 1 says for each row of logits in input 0.
void sample_classes(KernelContext& context, DType dtype, const ReserveCalls& reserve);
/// `shape` ends with that of `alphas`.
void sample_gamma(KernelContext& context, const Shape& shape, const Tensor& alphas,
                  const ReserveCalls& reserve);
/// The rows of input 0 in another order.
void sample_order(KernelContext& context, const ReserveCalls& reserve);

}  // namespace headrace::cpu
