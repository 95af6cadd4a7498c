#include "workbench/measure/peaks.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include <headrace/builder.h>
#include <headrace/ops.h>

#include "workbench/watchdog.h"

namespace headrace::workbench {
namespace {

/// Ordinary numbers in any dtype. Zeros would not do: the system maps them all to one page.
Tensor written_tensor(DType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  std::memset(tensor.mutable_data(), 0x3f, tensor.byte_size());
  return tensor;
}

/// Other work on the machine only ever adds time, so the best run tells most.
double least_run_seconds(const Module& module, const SessionOptions& options, const Tensor& x) {
  constexpr int kFewestRuns = 4;
  constexpr double kSeconds = 0.1;
  const Session session(module, options);
  const Callable callable = session.prepare({{"x"}, {"y"}});
  double least = std::numeric_limits<double>::infinity();
  const Stopwatch all;
  for (int run = 0; run < kFewestRuns || all.seconds() < kSeconds; ++run) {
    const Stopwatch one;
    callable({x});
    least = std::min(least, one.seconds());
  }
  return least;
}

}  // namespace

double Peaks::operations_per_second(DType arithmetic) {
  constexpr std::int64_t kSide = 576;  // many whole tiles, and short enough to run undisturbed
  double& rate = operations_per_second_[arithmetic];
  if (rate > 0) return rate;
  const bool is_integer = arithmetic == DType::kInt8;
  const Tensor left = written_tensor(is_integer ? DType::kUInt8 : arithmetic, {kSide, kSide});
  Module module(op_registry());
  Builder builder(module);
  std::vector<Expr> operands = {builder.placeholder("x", left.dtype(), left.shape()),
                                builder.constant(written_tensor(arithmetic, left.shape()))};
  if (is_integer) {
    for (const DType dtype : {left.dtype(), arithmetic})
      operands.push_back(builder.constant(Tensor::zeros(dtype, {})));
  }
  builder.op(is_integer ? "_IntegerMatMul" : "MatMul", operands).named("y");
  return rate = 2.0 * kSide * kSide * kSide / least_run_seconds(module, options_, left);
}

double Peaks::bytes_per_second() {
  if (bytes_per_second_ > 0) return bytes_per_second_;
  const Tensor rows = written_tensor(DType::kFloat32, {1 << 14, 1 << 12});  // 256 MiB
  Module module(op_registry());
  Builder builder(module);
  builder.op("Sum", {builder.placeholder("x", rows.dtype(), rows.shape()), builder.constant(1)})
      .named("y");
  return bytes_per_second_ =
             static_cast<double>(rows.byte_size()) / least_run_seconds(module, options_, rows);
}

}  // namespace headrace::workbench
