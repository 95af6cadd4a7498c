#include <bit>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <random>

#include <fmt/format.h>

#include "formats/files/files.h"
#include "test/support/helpers.h"
#include "workbench/inputs/seeded_inputs.h"

// The bounds of docs/reference/accuracy.md, against the C library in long double.
namespace headrace {
namespace {

using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64, "the reference needs more than a double");

struct Bounded {
  const char* op;
  double ulps;  // in float32 and in float64
  Exact (*unary)(Exact x);
  Exact (*binary)(Exact x, Exact y) = nullptr;
};

void PrintTo(const Bounded& function, std::ostream* out) { *out << function.op; }

Exact exact_sigmoid(Exact x) { return 1 / (1 + expl(-x)); }
Exact exact_elu(Exact x) { return x < 0 ? expm1l(x) : x; }
Exact exact_selu(Exact x) {
  return 1.0507009873554804934193349852946L *
         (x < 0 ? 1.6732632423543772848170429916717L * expm1l(x) : x);
}
Exact exact_softplus(Exact x) { return x > 0 ? x + log1pl(expl(-x)) : log1pl(expl(x)); }

const std::vector<Bounded> kBounded = {
    {"Sqrt", 0.5, sqrtl},
    {"Rsqrt", 1.5, [](Exact x) { return 1 / sqrtl(x); }},
    {"Exp", 1.5, expl},
    {"Expm1", 2, expm1l},
    {"Log", 1, logl},
    {"Log1p", 1, log1pl},
    {"Xlogy", 2.5, nullptr, [](Exact x, Exact y) { return x == 0 ? x : x * logl(y); }},
    {"Xlog1py", 2.5, nullptr, [](Exact x, Exact y) { return x == 0 ? x : x * log1pl(y); }},
    {"Pow", 1, nullptr, powl},
    {"Sin", 1, sinl},
    {"Cos", 1, cosl},
    {"Tan", 1.5, tanl},
    {"Asin", 1, asinl},
    {"Acos", 1, acosl},
    {"Atan", 1, atanl},
    {"Atan2", 1.5, nullptr, atan2l},
    {"Sinh", 2.5, sinhl},
    {"Cosh", 2, coshl},
    {"Tanh", 3, tanhl},
    {"Asinh", 2, asinhl},
    {"Acosh", 2.5, acoshl},
    {"Atanh", 2.5, atanhl},
    {"Erf", 1.5, erfl},
    {"Erfc", 2.5, erfcl},
    {"Lgamma", 1, lgammal},
    {"Sigmoid", 3, exact_sigmoid},
    {"Elu", 1.5, exact_elu},
    {"Selu", 2.5, exact_selu},
    {"Softplus", 2, exact_softplus},
    {"Softsign", 1.5, [](Exact x) { return x / (1 + fabsl(x)); }},
};

/// Zeros, poles, the ends of the range, and where results overflow, underflow or change formula.
template <class T>
std::vector<T> landmarks() {
  using Limits = std::numeric_limits<T>;
  constexpr T kLn2 = std::numbers::ln2_v<T>;
  constexpr T kPi = std::numbers::pi_v<T>;
  const T overflow = std::log(Limits::max());
  std::vector<T> points = {0,
                           Limits::denorm_min(),
                           Limits::min(),
                           Limits::epsilon(),
                           Limits::max(),
                           std::sqrt(Limits::max()),
                           std::sqrt(Limits::min()),
                           Limits::infinity(),
                           Limits::quiet_NaN(),
                           overflow,
                           overflow + kLn2,
                           std::log(Limits::min()),
                           std::log(Limits::denorm_min()),
                           kLn2 / 4,
                           kLn2 / 2,
                           kLn2,
                           std::numbers::sqrt2_v<T>,
                           std::numbers::sqrt2_v<T> / 2,
                           kPi / 2,
                           kPi,
                           100 * kPi,
                           0x1p-60,
                           0.5,
                           1,
                           2,
                           3,
                           20,
                           40,
                           0x1p60};
  points.reserve(2 * points.size());
  for (std::size_t i = points.size(); i > 0; --i) points.push_back(-points[i - 1]);
  return points;
}

/// The landmarks, and then in equal parts: any bits, values near a landmark, and values up to a
/// power of two from 1/4 to 1024.
template <class T>
std::vector<T> arguments(std::size_t count, std::mt19937_64& engine) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  const std::vector<T> marks = landmarks<T>();
  std::vector<T> values = marks;
  values.reserve(count + 2);
  std::uniform_real_distribution<double> uniform(-1, 1);
  while (values.size() < count) {
    values.push_back(std::bit_cast<T>(static_cast<Bits>(engine())));
    const auto mark = std::bit_cast<Bits>(marks[engine() % marks.size()]);
    const auto distance = static_cast<std::int64_t>(engine());
    const auto shift = 63 - engine() % std::numeric_limits<T>::digits;
    values.push_back(std::bit_cast<T>(static_cast<Bits>(mark + (distance >> shift))));
    const int exponent = static_cast<int>(engine() % 13) - 2;
    values.push_back(static_cast<T>(std::ldexp(uniform(engine), exponent)));
  }
  return values;
}

/// Infinity counts as the number after the largest. A wrong NaN or sign of zero is infinitely off.
template <class T>
double ulps_off(T got, Exact wanted) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(got) || std::isnan(wanted))
    return std::isnan(got) && std::isnan(wanted) ? 0 : INFINITY;
  if (got == 0 && std::signbit(got) != std::signbit(wanted)) return INFINITY;
  if (std::isinf(wanted) && got != wanted) return INFINITY;
  static const Exact beyond = ldexpl(1, Limits::max_exponent);
  const Exact target = std::clamp(wanted, -beyond, beyond);
  const Exact size = std::clamp<Exact>(fabsl(target), Limits::min(), Limits::max());
  const Exact ulp = ldexpl(Limits::epsilon(), ilogbl(size));
  return static_cast<double>(fabsl(std::clamp<Exact>(got, -beyond, beyond) - target) / ulp);
}

template <class T>
std::vector<Tensor> operands(const Bounded& function, std::size_t count) {
  std::mt19937_64 engine(1);
  std::vector<T> x = arguments<T>(count, engine);
  if (function.unary) return {Tensor::of(x)};
  std::vector<T> y = arguments<T>(count, engine);
  std::ranges::shuffle(y, engine);
  for (const T first : landmarks<T>()) {
    for (const T second : landmarks<T>()) {
      x.push_back(first);
      y.push_back(second);
    }
  }
  return {Tensor::of(x), Tensor::of(y)};
}

template <class T>
void expect_within(const Bounded& function) {
  const char* samples = std::getenv("HEADRACE_ACCURACY_SAMPLES");
  const std::vector<Tensor> inputs = operands<T>(function, samples ? std::stoul(samples) : 60'000);
  const Tensor output = run_op(function.op, inputs);
  const auto x = inputs.front().values<T>();
  const auto y = inputs.back().values<T>();
  const auto got = output.values<T>();
  double worst = 0;
  std::string where;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Exact wanted = function.unary ? function.unary(x[i]) : function.binary(x[i], y[i]);
    const double error = ulps_off(got[i], wanted);
    if (error <= worst) continue;
    worst = error;
    where = fmt::format("{}({}{}) is {}, not {}", function.op, x[i],
                        function.unary ? "" : fmt::format(", {}", y[i]), got[i], wanted);
  }
  constexpr double kErrorOfReference = 0.002;  // a few of its own ulps, in those of a double
  EXPECT_LE(worst, function.ulps + kErrorOfReference) << where;
  if (samples) fmt::print("{}: {:.2f} ulps: {}\n", to_string(kDTypeOf<T>), worst, where);
}

/// Vector bodies, scalar tails and lone scalars must agree, or the bounds would depend on shapes.
template <class T>
void expect_same_at_any_position(const Bounded& function) {
  const std::vector<Tensor> inputs = operands<T>(function, 300);
  const Tensor whole = run_op(function.op, inputs);
  const auto part = [](const Tensor& tensor, std::int64_t first, const Shape& shape) {
    return Tensor::view(tensor.dtype(), shape, &tensor.values<T>()[first]);
  };
  for (const Shape& shape : {Shape(), Shape{7}, Shape{83}}) {
    const std::int64_t step = shape.num_elements();
    for (std::int64_t first = 0; first + step <= (step == 1 ? 70 : 300); first += step) {
      std::vector<Tensor> parts;
      parts.reserve(inputs.size());
      for (const Tensor& input : inputs) parts.push_back(part(input, first, shape));
      ASSERT_TRUE(is_exactly(run_op(function.op, parts, {}, 1), part(whole, first, shape)));
    }
  }
}

TEST(ComplexProducts, RoundAlikeAtAnyPosition) {
  std::mt19937 engine(1);
  for (const DType dtype : {DType::kComplex64, DType::kComplex128}) {
    const Tensor x = workbench::seeded_tensor(dtype, {}, workbench::Values::kOrdinary, engine);
    const Tensor y = workbench::seeded_tensor(dtype, {67}, workbench::Values::kOrdinary, engine);
    const Tensor repeated = run_op("Fill", {Tensor::of<int>({67}), x});
    for (const char* op : {"Mul", "MulNoNan"}) {
      const Tensor wanted = run_op(op, {repeated, y});
      EXPECT_EQ(run_op(op, {x, y}), wanted) << op;
      EXPECT_EQ(run_op(op, {y, x}), wanted) << op;
    }
    EXPECT_EQ(run_op("Square", {y}), run_op("Mul", {y, y}));
  }
}

class Accuracy : public testing::TestWithParam<Bounded> {};

TEST_P(Accuracy, IsAsStated) {
  const Bounded& function = GetParam();
  expect_within<float>(function);
  expect_within<double>(function);
  expect_same_at_any_position<float>(function);
  expect_same_at_any_position<double>(function);
  EXPECT_THAT(read_file(source_path("docs/reference/accuracy.md")),
              HasSubstr(fmt::format("| `{}` | {} |", function.op, function.ulps)));
}

INSTANTIATE_TEST_SUITE_P(Ops, Accuracy, testing::ValuesIn(kBounded),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace headrace
