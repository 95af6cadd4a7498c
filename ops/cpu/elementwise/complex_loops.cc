#include "ops/cpu/elementwise/complex_loops.h"

#include <map>

// These go through the standard library one element at a time, and are never fused.
namespace headrace::cpu {
namespace {

using ComplexLoopTable = std::map<std::pair<std::string_view, DType>, Loop>;

template <class T, class Function>
void run_complex_loop(void* out, const void* const* in, std::int64_t count) {
  const auto operand = [&](int which, std::int64_t i) {
    return static_cast<const T*>(in[which])[i];
  };
  const auto result = [&](std::int64_t i) {
    if constexpr (std::is_invocable_v<Function, T>) {
      return Function()(operand(0, i));
    } else {
      return Function()(operand(0, i), operand(1, i));
    }
  };
  for (std::int64_t i = 0; i < count; ++i) static_cast<decltype(result(0))*>(out)[i] = result(i);
}

/// Without the cancellation of `exp(z) - 1` near 0.
template <class R>
std::complex<R> complex_expm1(std::complex<R> z) {
  const R half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          z.imag() == 0 ? z.imag() : std::exp(z.real()) * std::sin(z.imag())};
}

/// Without the rounding of `1 + z` near 0.
template <class R>
std::complex<R> complex_log1p(std::complex<R> z) {
  const R x = z.real();
  const R y = z.imag();
  if (std::abs(x) + std::abs(y) > R(0.5)) return std::log(R(1) + z);
  return {std::log1p(x * (2 + x) + y * y) / 2, std::atan2(y, 1 + x)};
}

/// In double the squares are exact and cannot overflow, and unlike `hypot` this is vectorized.
float magnitude(std::complex<float> z) {
  const double x = z.real();
  const double y = z.imag();
  const bool is_infinite = std::abs(x) == INFINITY || std::abs(y) == INFINITY;
  return is_infinite ? INFINITY : static_cast<float>(std::sqrt(x * x + y * y));
}
double magnitude(std::complex<double> z) { return std::abs(z); }

template <class R>
void add_complex_loops(ComplexLoopTable& table) {
  using C = std::complex<R>;
  const auto define = [&]<class Function>(std::string_view op, double ns, Function /*formula*/) {
    table[{op, kDTypeOf<C>}] = {{run_complex_loop<C, Function>}, {}, ns};
  };
  using Join = decltype([](R real, R imag) { return C(real, imag); });
  table[{"Complex", kDTypeOf<R>}] = {{run_complex_loop<R, Join>}, {}, 0.3};
  // clang-format off
  define("Real", 0.3, [](C z) { return z.real(); });
  define("Imag", 0.3, [](C z) { return z.imag(); });
  define("Angle", 20, [](C z) { return std::arg(z); });
  define("ComplexAbs", sizeof(R) == 4 ? 0.7 : 5, [](C z) { return magnitude(z); });
  define("Sign", 8, [](C z) { return z == C() ? C() : z / std::abs(z); });
  define("SquaredDifference", 1, [](C x, C y) { return std::conj(x - y) * (x - y); });
  define("Pow", 80, [](C x, C y) { return std::pow(x, y); });
  define("Sqrt", 20, [](C z) { return std::sqrt(z); });
  define("Rsqrt", 25, [](C z) { return R(1) / std::sqrt(z); });
  define("Exp", 30, [](C z) { return std::exp(z); });
  define("Expm1", 50, [](C z) { return complex_expm1(z); });
  define("Log", 40, [](C z) { return std::log(z); });
  define("Log1p", 40, [](C z) { return complex_log1p(z); });
  define("Xlogy", 40, [](C x, C y) { return x == C() ? x : x * std::log(y); });
  define("Xlog1py", 40, [](C x, C y) { return x == C() ? x : x * complex_log1p(y); });
  define("Sigmoid", 35, [](C z) { return z.real() < 0 ? std::exp(z) / (R(1) + std::exp(z)) : R(1) / (R(1) + std::exp(-z)); });
  define("Sin", 50, [](C z) { return std::sin(z); });
  define("Cos", 50, [](C z) { return std::cos(z); });
  define("Tan", 50, [](C z) { return std::tan(z); });
  define("Sinh", 50, [](C z) { return std::sinh(z); });
  define("Cosh", 50, [](C z) { return std::cosh(z); });
  define("Tanh", 50, [](C z) { return std::tanh(z); });
  define("Asin", 80, [](C z) { return std::asin(z); });
  define("Acos", 80, [](C z) { return std::acos(z); });
  define("Atan", 80, [](C z) { return std::atan(z); });
  define("Asinh", 80, [](C z) { return std::asinh(z); });
  define("Acosh", 80, [](C z) { return std::acosh(z); });
  define("Atanh", 80, [](C z) { return std::atanh(z); });
  // As in TensorFlow, these two do not conjugate `y`, and the other gradients do.
  define("SigmoidGrad", 2, [](C y, C dy) { return dy * y * (R(1) - y); });
  define("TanhGrad", 2, [](C y, C dy) { return dy * (R(1) - y * y); });
  define("SqrtGrad", 5, [](C y, C dy) { return dy == C() ? C() : R(0.5) * dy / std::conj(y); });
  define("RsqrtGrad", 3, [](C y, C dy) { return dy == C() ? C() : R(-0.5) * dy * std::conj(y * y * y); });
  const auto reciprocal_grad = [](C y, C dy) { return dy == C() ? C() : -dy * std::conj(y * y); };
  define("ReciprocalGrad", 2, reciprocal_grad);
  define("InvGrad", 2, reciprocal_grad);
  // clang-format on
}

}  // namespace

const Loop* find_complex_loop(std::string_view op, DType dtype) {
  static const ComplexLoopTable* const loops = [] {
    auto* table = new ComplexLoopTable;
    add_complex_loops<float>(*table);
    add_complex_loops<double>(*table);
    return table;
  }();
  const auto found = loops->find({op, dtype});
  return found == loops->end() ? nullptr : &found->second;
}

}  // namespace headrace::cpu
