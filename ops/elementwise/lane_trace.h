#pragma once

#include "ops/elementwise/formula.h"
#include "ops/elementwise/lane_math.h"

namespace headrace::lane {

/// While one exists, arithmetic on this thread's Traced values is written into its formula.
class Tracer {
 public:
  Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// These return the new step's number.
  static int step(Formula::Primitive primitive, DType dtype, std::initializer_list<int> operands);
  static int call(std::string_view function, DType dtype, std::initializer_list<int> operands);
  static int constant(DType dtype, const void* value);

  Formula finish(int result);

 private:
  Formula formula_;
};

/// Stands for a T in a formula.
template <class T>
class Traced {
  using enum Formula::Primitive;
  using Truth = Traced<bool>;

 public:
  Traced() = default;
  template <class N>
    requires std::is_arithmetic_v<N>
  explicit Traced(N number) {
    const auto value = static_cast<T>(number);  // NOLINT(bugprone-signed-char-misuse)
    step_ = Tracer::constant(kDTypeOf<T>, &value);
  }
  template <class From>
  explicit Traced(Traced<From> x) : Traced(of(kConvert, x)) {}

  template <class... Operands>
  static Traced of(Formula::Primitive primitive, Operands... operands) {
    return at(Tracer::step(primitive, kDTypeOf<T>, {operands.step()...}));
  }
  template <class... Operands>
  static Traced call(std::string_view function, Operands... operands) {
    return at(Tracer::call(function, kDTypeOf<T>, {operands.step()...}));
  }

  int step() const { return step_; }

  friend Traced operator+(Traced x, Traced y) { return of(kAdd, x, y); }
  friend Traced operator-(Traced x, Traced y) { return of(kSubtract, x, y); }
  friend Traced operator*(Traced x, Traced y) { return of(kMultiply, x, y); }
  friend Traced operator/(Traced x, Traced y) { return of(kDivide, x, y); }
  friend Traced operator&(Traced x, Traced y) { return of(kAnd, x, y); }
  friend Traced operator|(Traced x, Traced y) { return of(kOr, x, y); }
  friend Traced operator^(Traced x, Traced y) { return of(kXor, x, y); }
  friend Traced operator<<(Traced x, Traced y) { return of(kShiftLeft, x, y); }
  friend Traced operator>>(Traced x, Traced y) { return of(kShiftRight, x, y); }
  friend Traced operator-(Traced x) { return of(kNegate, x); }
  friend Traced operator~(Traced x) { return of(kNot, x); }
  friend Traced operator!(Traced x) { return of(kNot, x); }
  friend Truth operator<(Traced x, Traced y) { return Truth::of(kLess, x, y); }
  friend Truth operator<=(Traced x, Traced y) { return Truth::of(kLessEqual, x, y); }
  friend Truth operator==(Traced x, Traced y) { return Truth::of(kEqual, x, y); }
  friend Truth operator!=(Traced x, Traced y) { return Truth::of(kNotEqual, x, y); }
  friend Traced select(Truth condition, Traced a, Traced b) { return of(kSelect, condition, a, b); }

  friend Traced abs(Traced x) {
    return std::is_integral_v<T> ? select(x < Traced(0), -x, x) : call("fabs", x);
  }
  friend Traced ceil(Traced x) { return call("ceil", x); }
  friend Traced conj(Traced x) { return call("conj", x); }
  friend Traced copysign(Traced x, Traced y) { return call("copysign", x, y); }
  friend Traced floor(Traced x) { return call("floor", x); }
  friend Traced fma(Traced x, Traced y, Traced z) { return call("fma", x, y, z); }
  friend Traced fmod(Traced x, Traced y) { return call("fmod", x, y); }
  friend Traced integer_power(Traced x, Traced y) { return call("integer_power", x, y); }
  friend Traced rint(Traced x) { return call("rint", x); }
  friend Traced sqrt(Traced x) { return call("sqrt", x); }
  friend Traced trunc(Traced x) { return call("trunc", x); }

 private:
  static Traced at(int step) {
    Traced value;
    value.step_ = step;
    return value;
  }

  int step_ = 0;
};

template <class T>
struct NumberOf<Traced<T>> {
  using Type = T;
};

template <class T>
auto to_bits(Traced<T> x) {
  return Traced<decltype(to_bits(T()))>::of(Formula::Primitive::kReinterpret, x);
}
template <class T>
auto from_bits(Traced<T> bits) {
  return Traced<decltype(from_bits(T()))>::of(Formula::Primitive::kReinterpret, bits);
}

}  // namespace headrace::lane
