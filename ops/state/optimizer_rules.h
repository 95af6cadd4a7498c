#pragma once

#include <cmath>
#include <complex>
#include <cstddef>
#include <string>

// One element's update under each optimizer, with the operations in TensorFlow's order.
//
// A rule is made from the op's scalar inputs and its one boolean attribute. The op's inputs are
// kVariables variables and then kScalars scalars, with the gradient at kGradient among those. The
// references that a rule is called with may be to the same element. T is a number on the CPU, and
// for a GPU the text of an expression.
namespace headrace::optimizers {

using std::sqrt;

template <class T>
struct GradientDescent {
  static constexpr std::size_t kVariables = 1, kScalars = 1, kGradient = 2;
  GradientDescent(const T* scalars, bool /*option*/) : lr(scalars[0]) {}
  void operator()(const T& g, T& var) const { var -= g * lr; }
  T lr;
};

template <class T>
struct Momentum {
  static constexpr std::size_t kVariables = 2, kScalars = 2, kGradient = 3;
  Momentum(const T* scalars, bool is_nesterov)
      : lr(scalars[0]), momentum(scalars[1]), is_nesterov(is_nesterov) {}
  void operator()(const T& g, T& var, T& accum) const {
    accum = accum * momentum + g;
    var -= is_nesterov ? g * lr + accum * momentum * lr : accum * lr;
  }
  T lr, momentum;
  bool is_nesterov;
};

template <class T>
struct KerasMomentum : Momentum<T> {
  using Momentum<T>::Momentum;
  void operator()(const T& g, T& var, T& accum) const {
    accum = accum * this->momentum - g * this->lr;
    var += this->is_nesterov ? accum * this->momentum - g * this->lr : accum;
  }
};

template <class T>
struct Adagrad {
  static constexpr std::size_t kVariables = 2, kScalars = 1, kGradient = 3;
  Adagrad(const T* scalars, bool updates_slots) : lr(scalars[0]), updates_slots(updates_slots) {}
  void operator()(const T& g, T& var, T& accum) const {
    if (updates_slots) accum += g * g;
    var -= g * lr * (T(1) / sqrt(accum));
  }
  T lr;
  bool updates_slots;
};

template <class T>
struct AdagradV2 {
  static constexpr std::size_t kVariables = 2, kScalars = 2, kGradient = 4;
  AdagradV2(const T* scalars, bool updates_slots)
      : lr(scalars[0]), epsilon(scalars[1]), updates_slots(updates_slots) {}
  void operator()(const T& g, T& var, T& accum) const {
    if (updates_slots) accum += g * g;
    var -= g / (sqrt(accum) + epsilon) * lr;
  }
  T lr, epsilon;
  bool updates_slots;
};

template <class T>
struct Adam {
  static constexpr std::size_t kVariables = 3, kScalars = 6, kGradient = 9;
  /// The first scalars are the powers of beta1 and beta2, and the learning rate.
  Adam(const T* scalars, bool is_nesterov)
      : alpha(scalars[2] * sqrt(T(1) - scalars[1]) / (T(1) - scalars[0])),
        beta1(scalars[3]),
        beta2(scalars[4]),
        epsilon(scalars[5]),
        is_nesterov(is_nesterov) {}
  void operator()(const T& g, T& var, T& m, T& v) const {
    m += (g - m) * (T(1) - beta1);
    v += (g * g - v) * (T(1) - beta2);
    const T direction = is_nesterov ? g * (T(1) - beta1) + beta1 * m : m;
    var -= direction * alpha / (sqrt(v) + epsilon);
  }
  T alpha, beta1, beta2, epsilon;
  bool is_nesterov;
};

template <class T>
struct RmsProp {
  static constexpr std::size_t kVariables = 3, kScalars = 4, kGradient = 7;
  RmsProp(const T* scalars, bool /*option*/)
      : lr(scalars[0]), rho(scalars[1]), momentum(scalars[2]), epsilon(scalars[3]) {}
  void operator()(const T& g, T& var, T& ms, T& mom) const {
    ms += (g * g - ms) * (T(1) - rho);
    mom = mom * momentum + g * lr / sqrt(ms + epsilon);
    var -= mom;
  }
  T lr, rho, momentum, epsilon;
};

template <class T>
struct CenteredRmsProp : RmsProp<T> {
  static constexpr std::size_t kVariables = 4, kGradient = 8;
  using RmsProp<T>::RmsProp;
  void operator()(const T& g, T& var, T& mg, T& ms, T& mom) const {
    ms += (g * g - ms) * (T(1) - this->rho);
    mg += (g - mg) * (T(1) - this->rho);
    mom = mom * this->momentum + g * this->lr / sqrt(ms - mg * mg + this->epsilon);
    var -= mom;
  }
};

template <class T>
struct Adadelta {
  static constexpr std::size_t kVariables = 3, kScalars = 3, kGradient = 6;
  Adadelta(const T* scalars, bool /*option*/)
      : lr(scalars[0]), rho(scalars[1]), epsilon(scalars[2]) {}
  void operator()(const T& g, T& var, T& accum, T& accum_update) const {
    accum = accum * rho + g * g * (T(1) - rho);
    const T update = sqrt(accum_update + epsilon) * (T(1) / sqrt(accum + epsilon)) * g;
    var -= update * lr;
    accum_update = accum_update * rho + update * update * (T(1) - rho);
  }
  T lr, rho, epsilon;
};

/// Calls `visit.operator()<Rule>(op, option)` for each op. `option` names its boolean attribute, or
/// is null if it has none that matters.
template <class Visit>
void for_each_op(const Visit& visit) {
  for (const std::string form : {"Apply", "ResourceApply"}) {
    visit.template operator()<GradientDescent>(form + "GradientDescent", nullptr);
    visit.template operator()<Momentum>(form + "Momentum", "use_nesterov");
    visit.template operator()<Adagrad>(form + "Adagrad", "update_slots");
    visit.template operator()<AdagradV2>(form + "AdagradV2", "update_slots");
    visit.template operator()<Adam>(form + "Adam", "use_nesterov");
    visit.template operator()<RmsProp>(form + "RMSProp", nullptr);
    visit.template operator()<CenteredRmsProp>(form + "CenteredRMSProp", nullptr);
    visit.template operator()<Adadelta>(form + "Adadelta", nullptr);
  }
  visit.template operator()<KerasMomentum>("ResourceApplyKerasMomentum", "use_nesterov");
}

}  // namespace headrace::optimizers
