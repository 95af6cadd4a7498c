#include "ops/cpu/state/sampling.h"

#include <cmath>
#include <numeric>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/pooled_vector.h"
#include "ops/cpu/state/distributions.h"
#include "ops/state/sampled_shapes.h"

namespace headrace::cpu {
namespace {

/// Hands out the doubles that calls of a generator give in pairs.
class DoublePairs {
 public:
  using Draw = std::array<double, 2> (*)(const Philox::Words&);
  DoublePairs(Philox& generator, Draw draw, bool is_reversed)
      : generator_(generator), draw_(draw), first_(is_reversed ? 1 : 0) {}

  double operator()() {
    has_second_ = !has_second_;
    if (has_second_) pair_ = draw_(generator_());
    return pair_[has_second_ ? first_ : 1 - first_];
  }

 private:
  Philox& generator_;
  Draw draw_;
  int first_;
  std::array<double, 2> pair_{};
  bool has_second_ = false;
};

/// By Marsaglia and Tsang's method.
double gamma_variate(Philox generator, double alpha) {
  if (!(alpha > 0) || std::isinf(alpha)) return alpha < 0 ? std::nan("") : alpha;
  DoublePairs uniform(generator, uniform_doubles, true);
  if (std::abs(alpha - 1) < std::numeric_limits<double>::epsilon()) return -std::log(1 - uniform());
  DoublePairs normal(generator, normal_doubles, true);
  const double d = alpha + (alpha < 1 ? 2.0 / 3 : -1.0 / 3);
  const double c = 1.0 / 3 / std::sqrt(d);
  for (;;) {
    const double x = normal();
    const double root = 1 + c * x;
    if (root <= 0) continue;
    const double v = root * root * root;
    const double u = uniform();
    if (u < 1 - 0.0331 * (x * x) * (x * x) || std::log(u) < 0.5 * x * x + d * (1 - v + std::log(v)))
      return alpha < 1 ? d * v * std::pow(uniform(), 1 / alpha) : d * v;
  }
}

/// Turns logits into running totals of their weights. One that is not finite has none.
void accumulate_weights(std::span<double> row) {
  double largest = std::numeric_limits<double>::lowest();
  for (const double logit : row)
    largest = std::isfinite(logit) ? std::max(largest, logit) : largest;
  double total = 0;
  for (double& value : row) value = total += std::isfinite(value) ? std::exp(value - largest) : 0;
}

}  // namespace

void sample_classes(KernelContext& context, DType dtype, const ReserveCalls& reserve) {
  const Tensor& logits = context.input(0);
  if (!contains(kFloats | kHalves, logits.dtype())) fail_unsupported(logits.dtype());
  if (dtype != DType::kInt32 && dtype != DType::kInt64) fail_unsupported(dtype);
  Tensor classes(DType::kInt64, drawn_classes_shape(logits.shape(), &context.input(1)));
  if (classes.size() == 0) return context.set_output(0, cast(classes, dtype));
  const std::int64_t rows = classes.shape()[0];
  const std::int64_t samples = classes.shape()[1];
  const std::int64_t words = 2 * ceil_div(samples, 4) * 4;  // two for a double
  Philox generator = reserve(rows * words * kPhiloxCallsPerElement);
  DoublePairs uniform(generator, uniform_doubles, false);
  Tensor totals = cast(logits, DType::kFloat64);
  const std::int64_t width = logits.shape()[1];
  std::int64_t* out = classes.mutable_values<std::int64_t>().data();
  for (std::int64_t i = 0; i < rows; ++i) {
    const std::span row = totals.mutable_values<double>().subspan(i * width, width);
    context.cancellation().check(10 * width);
    accumulate_weights(row);
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      context.cancellation().check(20);
      *out++ = std::ranges::upper_bound(row, uniform() * row.back()) - row.begin();
    }
  }
  context.set_output(0, cast(classes, dtype));
}

void sample_gamma(KernelContext& context, const Shape& shape, const Tensor& alphas,
                  const ReserveCalls& reserve) {
  if (!contains(kFloats | kHalves, alphas.dtype())) fail_unsupported(alphas.dtype());
  Tensor variates(DType::kFloat64, shape);
  const std::span out = variates.mutable_values<double>();
  if (out.empty()) return context.set_output(0, cast(variates, alphas.dtype()));
  const Tensor wide = cast(alphas, DType::kFloat64);
  const std::int64_t each = variates.size() / alphas.size();
  const Philox first = reserve(out.size() * kPhiloxCallsPerElement);
  context.parallel_for(variates.size(), 80, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      Philox generator = first;
      generator.skip(i * kPhiloxCallsPerElement);
      out[i % each * alphas.size() + i / each] =
          gamma_variate(generator, wide.values<double>()[i / each]);
    }
  });
  context.set_output(0, cast(variates, alphas.dtype()));
}

void sample_order(KernelContext& context, const ReserveCalls& reserve) {
  const Tensor& input = context.input(0);
  if (input.size() <= 1 || input.shape()[0] <= 1) return context.set_output(0, input);
  const std::int64_t rows = input.shape()[0];
  const std::int64_t width = input.size() / rows;
  Philox generator = reserve(ceil_div(rows - 1, 4));
  PooledVector<std::int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  const DType dtype = input.dtype();
  void* const out = context.allocate_output(0, dtype, input.shape()).mutable_data();
  Philox::Words words{};
  for (std::int64_t row = 0; row < rows; ++row) {
    context.cancellation().check(20 + width);
    if (row % 4 == 0) words = generator();
    std::swap(order[row], order[row + words[row % 4] % (rows - row)]);
    copy_elements(dtype, element_at(input.data(), dtype, order[row] * width),
                  element_at(out, dtype, row * width), width);
  }
}

}  // namespace headrace::cpu
