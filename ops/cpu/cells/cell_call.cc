#include "ops/cpu/cells/cell_call.h"

#include "core/dispatch.h"
#include "ops/cpu/elementwise/loops.h"

namespace headrace::cpu {

CellCall::CellCall(const KernelContext& context, const BlockCellShapes& shapes) : context(context) {
  std::vector<Shape> given;
  for (int i = 0; i < context.input_count(); ++i) given.push_back(context.input(i).shape());
  sizes = shapes.sizes_of(given);
  for (const Shape& shape : shapes.outputs(sizes)) outputs_.emplace_back(DType::kFloat32, shape);
  for (Tensor& output : outputs_) output_data_.push_back(output.mutable_values<float>().data());
  const bool is_sequence = sizes.steps != kUnknownDim;
  for (int i = is_sequence ? 1 : 0; i < context.input_count(); ++i)
    inputs_.push_back(cast(context.input(i), DType::kFloat32));
  const std::int64_t steps = is_sequence ? context.input(0).item<std::int64_t>() : 1;
  if (is_sequence && (steps < 0 || steps > sizes.steps))
    reject("seq_len_max {} is not in [0, {}]", steps, sizes.steps);
  sizes.steps = steps;
}

void CellCall::clear_output(int i, std::int64_t from) const {
  std::fill(output(i) + from, output(i) + outputs_[i].size(), 0.0F);
}

void CellCall::multiply(std::int64_t m, std::int64_t k, std::int64_t n, FloatMatrix a,
                        FloatMatrix b, float* out, const Finish& finish,
                        const Tensor& packed_b) const {
  if (m == 0 || n == 0) return;
  cpu::multiply<float>(context,
                       {m, n, k, LeftMatrix<float>(a), b, out,
                        packed_b.has_value() ? packed_b.values<float>().data() : nullptr},
                       {.finish = finish});
}

void CellCall::multiply_by_input(const float* a, int weights, bool is_transposed,
                                 WeightCache& cache, float* out, const Finish& finish) const {
  const Shape& shape = inputs_[weights].shape();
  const std::int64_t k = shape[is_transposed ? 1 : 0];
  const std::int64_t n = shape[is_transposed ? 0 : 1];
  const auto kept = cache.find(inputs_[weights], {k, n, 1, is_transposed});
  multiply(sizes.batch, k, n, {a, k}, {input(weights), shape[1], is_transposed}, out, finish,
           kept ? kept->packed : Tensor());
}

Tensor CellCall::joined_with_x(const float* h) const {
  Tensor joined(DType::kFloat32, {sizes.batch, sizes.inputs + sizes.cells});
  float* out = joined.mutable_values<float>().data();
  for (std::int64_t row = 0; row < sizes.batch; ++row) {
    out = std::copy_n(input(0) + row * sizes.inputs, sizes.inputs, out);
    out = std::copy_n(h + row * sizes.cells, sizes.cells, out);
  }
  return joined;
}

void CellCall::for_each_row(const std::function<void(std::int64_t)>& body) const {
  const std::int64_t ns_per_row = 30 + 3 * sizes.cells;
  context.cancellation().check(sizes.batch * ns_per_row);
  context.parallel_for(sizes.batch, static_cast<double>(ns_per_row),
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t row = begin; row < end; ++row) body(row);
                       });
}

Kernel cell_kernel(const Node& node, std::function<void(const CellCall&)> body) {
  const DType dtype = node.outputs[0].dtype;
  if (widened(dtype) != DType::kFloat32) fail_unsupported(dtype);
  return [shapes = BlockCellShapes(node), body = std::move(body), dtype](KernelContext& context) {
    const CellCall call(context, shapes);
    const bool has_work = call.sizes.steps > 0 && call.sizes.batch > 0 && call.sizes.cells > 0;
    if (has_work) body(call);
    for (int i = 0; i < std::ssize(call.outputs()); ++i) {
      if (!has_work) call.clear_output(i);
      context.set_output(i, cast(call.outputs()[i], dtype));
    }
  };
}

void apply_sigmoid(const float* in, float* out, std::int64_t count) {
  static const Loop::Function kLoop = find_loop("Sigmoid", DType::kFloat32).by_scalar_mask[0];
  const void* const operand = in;
  kLoop(out, &operand, count);
}

void apply_tanh(const float* in, float* out, std::int64_t count) {
  static const Loop::Function kLoop = find_loop("Tanh", DType::kFloat32).by_scalar_mask[0];
  const void* const operand = in;
  kLoop(out, &operand, count);
}

}  // namespace headrace::cpu
