#include "bench/harness.h"

namespace headrace::bench {
namespace {

using benchmark::State;
using Family = benchmark::internal::Benchmark;

void unary(State& state, const char* op, DType dtype) {
  time_op(state, op, {random_tensor(dtype, {64, 64, state.range(0) / 4096})});
}

void with_scalar(State& state, const char* op) {
  time_op(state, op,
          {random_tensor(DType::kFloat32, {64, 64, state.range(0) / 4096}), Tensor::scalar(0.5F)});
}

void with_operand(State& state, const char* op, DType dtype, bool is_column) {
  const std::int64_t rows = state.range(0);
  const std::int64_t cols = state.range(1);
  time_op(state, op,
          {random_tensor(dtype, {rows, cols}),
           random_tensor(dtype, is_column ? Shape{rows, 1} : Shape{cols})});
}

void bias_add_grad(State& state, DType dtype, const std::string& format) {
  const auto [rows, cols, channels] = std::array{state.range(0), state.range(1), state.range(2)};
  const Shape shape =
      format == "NHWC" ? Shape{rows, cols, channels} : Shape{1, channels, rows, cols};
  time_op(state, "BiasAddGrad", {random_tensor(dtype, shape, -1, 1)}, {{"data_format", format}});
}

void unary_sizes(Family* family) {
  family->ArgsProduct({{4096, 32768, 262144, 1048576}})->UseRealTime();
}
void scalar_sizes(Family* family) {
  family->ArgsProduct({{4096, 32768, 131072, 1048576}})->UseRealTime();
}

void matrix_sizes(Family* family) {
  family->Args({512, 2048})->Args({512, 4096})->Args({2048, 512})->Args({4096, 512})->UseRealTime();
}

void image_sizes(Family* family) {
  family->Args({64, 64, 64})->Args({512, 512, 4})->Args({512, 512, 1});
  family->Args({4096, 4096, 4})->Args({4096, 4096, 1})->UseRealTime();
}

BENCHMARK_CAPTURE(unary, floor_float, "Floor", DType::kFloat32)->Apply(unary_sizes);
BENCHMARK_CAPTURE(unary, floor_double, "Floor", DType::kFloat64)->Apply(unary_sizes);
BENCHMARK_CAPTURE(unary, rint_float, "Rint", DType::kFloat32)->Apply(unary_sizes);
BENCHMARK_CAPTURE(unary, rint_double, "Rint", DType::kFloat64)->Apply(unary_sizes);
BENCHMARK_CAPTURE(unary, conj_complex64, "Conj", DType::kComplex64)->Apply(unary_sizes);
BENCHMARK_CAPTURE(unary, conj_complex128, "Conj", DType::kComplex128)->Apply(unary_sizes);
BENCHMARK_CAPTURE(with_scalar, less, "Less")->Apply(scalar_sizes);
BENCHMARK_CAPTURE(with_scalar, add, "Add")->Apply(scalar_sizes);
BENCHMARK_CAPTURE(with_operand, bias_add_float, "BiasAdd", DType::kFloat32, false)
    ->Apply(matrix_sizes);
BENCHMARK_CAPTURE(with_operand, bias_add_half, "BiasAdd", DType::kFloat16, false)
    ->Apply(matrix_sizes);
BENCHMARK_CAPTURE(with_operand, add_column, "Add", DType::kFloat32, true)->Apply(matrix_sizes);
BENCHMARK_CAPTURE(with_operand, add_row, "Add", DType::kFloat32, false)->Apply(matrix_sizes);
BENCHMARK_CAPTURE(bias_add_grad, float_nhwc, DType::kFloat32, "NHWC")->Apply(image_sizes);
BENCHMARK_CAPTURE(bias_add_grad, float_nchw, DType::kFloat32, "NCHW")->Apply(image_sizes);
BENCHMARK_CAPTURE(bias_add_grad, half_nhwc, DType::kFloat16, "NHWC")->Apply(image_sizes);
BENCHMARK_CAPTURE(bias_add_grad, half_nchw, DType::kFloat16, "NCHW")->Apply(image_sizes);

}  // namespace
}  // namespace headrace::bench
