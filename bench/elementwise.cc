#include "bench/harness.h"

namespace headrace::bench {
namespace {

using benchmark::State;
using Family = benchmark::internal::Benchmark;

void unary(State& state, const std::string& device, const char* op, DType dtype) {
  time_op(state, device, op, {random_tensor(dtype, {64, 64, state.range(0) / 4096})});
}

void with_scalar(State& state, const std::string& device, const char* op) {
  time_op(state, device, op,
          {random_tensor(DType::kFloat32, {64, 64, state.range(0) / 4096}), Tensor::scalar(0.5F)});
}

void with_operand(State& state, const std::string& device, const char* op, DType dtype,
                  bool is_column) {
  const std::int64_t rows = state.range(0);
  const std::int64_t cols = state.range(1);
  time_op(state, device, op,
          {random_tensor(dtype, {rows, cols}),
           random_tensor(dtype, is_column ? Shape{rows, 1} : Shape{cols})});
}

void bias_add_grad(State& state, const std::string& device, DType dtype,
                   const std::string& format) {
  const auto [rows, cols, channels] = std::array{state.range(0), state.range(1), state.range(2)};
  const Shape shape =
      format == "NHWC" ? Shape{rows, cols, channels} : Shape{1, channels, rows, cols};
  time_op(state, device, "BiasAddGrad", {random_tensor(dtype, shape, -1, 1)},
          {{"data_format", format}});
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

BENCHMARK_ON_DEVICES(unary, floor_float, unary_sizes, "Floor", DType::kFloat32);
BENCHMARK_ON_DEVICES(unary, floor_double, unary_sizes, "Floor", DType::kFloat64);
BENCHMARK_ON_DEVICES(unary, rint_float, unary_sizes, "Rint", DType::kFloat32);
BENCHMARK_ON_DEVICES(unary, rint_double, unary_sizes, "Rint", DType::kFloat64);
BENCHMARK_ON_DEVICES(unary, conj_complex64, unary_sizes, "Conj", DType::kComplex64);
BENCHMARK_ON_DEVICES(unary, conj_complex128, unary_sizes, "Conj", DType::kComplex128);
BENCHMARK_ON_DEVICES(with_scalar, less, scalar_sizes, "Less");
BENCHMARK_ON_DEVICES(with_scalar, add, scalar_sizes, "Add");
BENCHMARK_ON_DEVICES(with_operand, bias_add_float, matrix_sizes, "BiasAdd", DType::kFloat32, false);
BENCHMARK_ON_DEVICES(with_operand, bias_add_half, matrix_sizes, "BiasAdd", DType::kFloat16, false);
BENCHMARK_ON_DEVICES(with_operand, add_column, matrix_sizes, "Add", DType::kFloat32, true);
BENCHMARK_ON_DEVICES(with_operand, add_row, matrix_sizes, "Add", DType::kFloat32, false);
BENCHMARK_ON_DEVICES(bias_add_grad, float_nhwc, image_sizes, DType::kFloat32, "NHWC");
BENCHMARK_ON_DEVICES(bias_add_grad, float_nchw, image_sizes, DType::kFloat32, "NCHW");
BENCHMARK_ON_DEVICES(bias_add_grad, half_nhwc, image_sizes, DType::kFloat16, "NHWC");
BENCHMARK_ON_DEVICES(bias_add_grad, half_nchw, image_sizes, DType::kFloat16, "NCHW");

}  // namespace
}  // namespace headrace::bench
