#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/transpose.h"
#include "ops/cpu/elementwise/broadcast.h"
#include "ops/cpu/elementwise/complex_loops.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cpu {

namespace {

/// For Complex, and for the ops that give a real number for each complex one.
Kernel make_complex_conversion(const KernelSetup& setup) {
  const DType from = setup.node.inputs[0].dtype();
  const DType to = setup.node.outputs[0].dtype;
  const Loop* const loop = find_complex_loop(setup.node.op, from);
  if (!loop) fail_unsupported(from);
  const bool is_single = from == DType::kFloat32 || from == DType::kComplex64;
  const DType real = is_single ? DType::kFloat32 : DType::kFloat64;
  const DType complex = is_single ? DType::kComplex64 : DType::kComplex128;
  const DType wanted = from == real ? complex : real;
  if (to != wanted) reject("Tout must be {} where T is {}", to_string(wanted), to_string(from));
  return [loop, to](KernelContext& context) {
    const std::array inputs = {&context.input(0), &context.input(context.input_count() - 1)};
    const Shape shape = broadcast_shape(inputs[0]->shape(), inputs[1]->shape());
    run_broadcast(context, *loop, std::span(inputs).first(context.input_count()), to, shape,
                  context.allocate_output(0, to, shape).mutable_data());
  };
}

void conjugate_transpose(KernelContext& context) {
  require_rank(context.input(1).shape(), 1, "the permutation");
  Tensor result = transposed(context, context.input(0), to_dims(context.input(1)));
  if (contains(kComplexes, result.dtype())) {
    run_broadcast(context, find_loop("Conj", result.dtype()), std::array{&std::as_const(result)},
                  result.dtype(), result.shape(), result.mutable_data());
  }
  context.set_output(0, std::move(result));
}

}  // namespace

void add_complex_kernels(Device& device) {
  for (const char* op : {"Complex", "Real", "Imag", "Angle", "ComplexAbs"})
    device.add(op, make_complex_conversion);
  device.add_simple("ConjugateTranspose", conjugate_transpose);
}

}  // namespace headrace::cpu
