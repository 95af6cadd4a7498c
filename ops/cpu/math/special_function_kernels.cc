#include <bit>
#include <numbers>

#include <unsupported/Eigen/SpecialFunctions>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/elementwise/broadcast.h"
#include "ops/shapes/schemas.h"

// Eigen's functions, which TensorFlow uses too. They are computed in double whatever the dtype.
namespace headrace::cpu {
namespace {

namespace special = Eigen::numext;

double hurwitz_zeta(double x, double q) {
  // Eigen would add the negative terms one by one, however many there are.
  if (q < -1 && q != std::floor(q) && x == std::floor(x)) {
    const double fraction = q - std::floor(q);
    return hurwitz_zeta(x, fraction) +
           std::pow(-1.0, x) * (hurwitz_zeta(x, 1 - fraction) - hurwitz_zeta(x, 1 - q));
  }
  // Where even the first term underflows, its series would be 0 times infinity.
  if (x > 1 && q > 1 && std::pow(q, -x) == 0) return std::pow(q, 1 - x) / (x - 1);
  return special::zeta(x, q);
}

double polygamma_of_order(double order, double x) {
  if (order < 0 || order != std::floor(order)) return NAN;
  if (order == 0) return special::digamma(x);
  return std::pow(-1.0, order + 1) * std::tgamma(order + 1) * hurwitz_zeta(order + 1, x);
}

double normal_quantile(double p) { return p < 0 || p > 1 ? NAN : special::ndtri(p); }

double inverse_erf(double x) {
  const double size = std::abs(x);
  double y = -normal_quantile((1 - size) / 2) / std::numbers::sqrt2;
  // `1 - size` has lost the low bits of a small argument, which a step of Newton's brings back.
  if (size < 0.5) y -= (std::erf(y) - size) * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi);
  return std::copysign(y, x);
}

template <class T, auto kFunction, std::size_t... kOperand>
void special_function_loop(void* out, const void* const* in, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    static_cast<T*>(out)[i] = static_cast<T>(kFunction(static_cast<const T*>(in[kOperand])[i]...));
}

Kernel broadcasting_kernel(Loop::Function function, double ns_each) {
  return [loop = Loop{{function}, {}, ns_each}](KernelContext& context) {
    std::array<const Tensor*, kMaxOperands> inputs{};
    Shape shape;
    for (int i = 0; i < context.input_count(); ++i) {
      inputs[i] = &context.input(i);
      shape = broadcast_shape(shape, inputs[i]->shape());
    }
    const DType dtype = inputs[0]->dtype();
    run_broadcast(context, loop, std::span(inputs).first(context.input_count()), dtype, shape,
                  context.allocate_output_in_place(0, dtype, shape));
  };
}

KernelFactory special_function_factory(Loop::Function on_floats, Loop::Function on_doubles,
                                       double ns_each) {
  return [=](const KernelSetup& setup) {
    const DType dtype = setup.node.outputs[0].dtype;
    if (!contains(kFloats | kHalves, dtype)) fail_unsupported(dtype);
    return broadcasting_kernel(dtype == DType::kFloat64 ? on_doubles : on_floats, ns_each);
  };
}

template <auto kFunction, std::size_t... kOperand>
void add_special_function(Device& device, const char* op, double ns_each) {
  device.add(
      op, special_function_factory(special_function_loop<float, kFunction, kOperand...>,
                                   special_function_loop<double, kFunction, kOperand...>, ns_each));
}

template <double (*kFunction)(const double&)>
void add_unary_special_function(Device& device, const char* op) {
  add_special_function<kFunction, 0>(device, op, 40);
}

template <class T>
T next_toward(T from, T to) {
  return std::nextafter(from, to);
}

Kernel make_next_after(const KernelSetup& setup) {
  return dispatch(kFloats, setup.node.outputs[0].dtype, []<class T>() {
    return broadcasting_kernel(special_function_loop<T, next_toward<T>, 0, 1>, 4);
  });
}

void count_set_bits(KernelContext& context) {
  const Tensor& input = context.input(0);
  if (!contains(kInts, input.dtype())) fail_unsupported(input.dtype());
  const std::size_t width = size_of(input.dtype());
  const auto* byte = static_cast<const std::uint8_t*>(input.data());
  Tensor& counts = context.allocate_output(0, DType::kUInt8, input.shape());
  for (std::uint8_t& count : counts.mutable_values<std::uint8_t>()) {
    count = 0;
    for (std::size_t i = 0; i < width; ++i) count += std::popcount(*byte++);
  }
}

}  // namespace

void add_special_function_kernels(Device& device) {
  add_unary_special_function<special::digamma<double>>(device, "Digamma");
  add_special_function<normal_quantile, 0>(device, "Ndtri", 40);
  add_unary_special_function<special::bessel_i0<double>>(device, "BesselI0");
  add_unary_special_function<special::bessel_i0e<double>>(device, "BesselI0e");
  add_unary_special_function<special::bessel_i1<double>>(device, "BesselI1");
  add_unary_special_function<special::bessel_i1e<double>>(device, "BesselI1e");
  add_unary_special_function<special::bessel_j0<double>>(device, "BesselJ0");
  add_unary_special_function<special::bessel_j1<double>>(device, "BesselJ1");
  add_unary_special_function<special::bessel_k0<double>>(device, "BesselK0");
  add_unary_special_function<special::bessel_k0e<double>>(device, "BesselK0e");
  add_unary_special_function<special::bessel_k1<double>>(device, "BesselK1");
  add_unary_special_function<special::bessel_k1e<double>>(device, "BesselK1e");
  add_unary_special_function<special::bessel_y0<double>>(device, "BesselY0");
  add_unary_special_function<special::bessel_y1<double>>(device, "BesselY1");
  add_special_function<inverse_erf, 0>(device, "Erfinv", 40);
  add_special_function<special::igamma<double>, 0, 1>(device, "Igamma", 200);
  add_special_function<special::igammac<double>, 0, 1>(device, "Igammac", 200);
  add_special_function<special::igamma_der_a<double>, 0, 1>(device, "IgammaGradA", 200);
  add_special_function<special::gamma_sample_der_alpha<double>, 0, 1>(device, "RandomGammaGrad",
                                                                      200);
  add_special_function<polygamma_of_order, 0, 1>(device, "Polygamma", 200);
  add_special_function<hurwitz_zeta, 0, 1>(device, "Zeta", 200);
  add_special_function<special::betainc<double>, 0, 1, 2>(device, "Betainc", 300);
  device.add("NextAfter", make_next_after);
  device.add_simple("PopulationCount", count_set_bits);
}

}  // namespace headrace::cpu
