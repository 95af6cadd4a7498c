#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/transpose.h"
#include "ops/math/einsum_evaluator.h"

namespace headrace::cpu {
namespace {

Tensor taken_diagonal(const KernelContext& context, const Tensor& input, const Shape& dims,
                      const Dims& steps) {
  Tensor result(input.dtype(), dims);
  copy_strided(context, input.data(), dims, steps, result);
  return result;
}

Tensor on_diagonal(const Tensor& values, const Shape& shape, const Dims& diagonal) {
  if (diagonal.empty()) return values;
  const auto [dims, steps] = diagonal_view(shape, diagonal);
  const DType dtype = values.dtype();
  Tensor result = Tensor::zeros(dtype, shape);
  void* const out = result.mutable_data();
  for (std::int64_t i = 0; i < values.size(); ++i) {
    std::int64_t at = 0;
    for (std::int64_t axis = dims.size() - 1, rest = i; axis >= 0; rest /= dims[axis--])
      at += rest % dims[axis] * steps[axis];
    copy_elements(dtype, element_at(values.data(), dtype, i), element_at(out, dtype, at), 1);
  }
  return result;
}

}  // namespace

void add_einsum_kernel(Device& device) {
  device.add("Einsum", [&device](const KernelSetup& setup) -> Kernel {
    const auto make = [&](const KernelSetup& step) { return device.make_kernel(step); };
    return [evaluate = EinsumEvaluator(make, setup, taken_diagonal)](KernelContext& context) {
      const auto [values, shape, diagonal] = evaluate(context);
      context.set_output(0, on_diagonal(values, shape, diagonal));
    };
  });
}

}  // namespace headrace::cpu
