#pragma once

#include <cmath>
#include <span>

#include "core/fail.h"
#include "ops/cpu/elementwise/loops.h"
#include "ops/nn/recurrence.h"

namespace headrace::cpu {

/// An activation of a recurrent cell, which clips its input first.
template <class T>
class GateFunction {
 public:
  GateFunction(const Recurrence::Activation& activation, T clip)
      : activation_(activation), clip_(clip) {
    static const std::array kLoops = {find_loop("Sigmoid", kDTypeOf<T>).by_scalar_mask[0],
                                      find_loop("Tanh", kDTypeOf<T>).by_scalar_mask[0],
                                      find_loop("Relu", kDTypeOf<T>).by_scalar_mask[0]};
    if (activation.kind < kLoops.size()) loop_ = kLoops[activation.kind];
  }

  void apply(T* values, std::int64_t count) const {
    for (std::int64_t i = 0; clip_ > 0 && i < count; ++i)
      values[i] = std::clamp(values[i], -clip_, clip_);
    const void* const input = values;
    if (loop_) return loop_(values, &input, count);
    for (T& value : std::span(values, count)) value = rare_function(value);
  }

 private:
  T rare_function(T x) const {
    using enum Recurrence::Activation::Kind;
    const T alpha = activation_.alpha;
    const T beta = activation_.beta;
    switch (activation_.kind) {
      case kAffine:
        return alpha * x + beta;
      case kLeakyRelu:
        return x < 0 ? alpha * x : x;
      case kThresholdedRelu:
        return x > alpha ? x : 0;
      case kScaledTanh:
        return alpha * std::tanh(beta * x);
      case kHardSigmoid:
        return std::clamp(alpha * x + beta, T(0), T(1));
      case kElu:
        return x < 0 ? alpha * std::expm1(x) : x;
      case kSoftsign:
        return x / (1 + std::abs(x));
      default:
        return std::max(x, T(0)) + std::log1p(std::exp(-std::abs(x)));
    }
  }

  Recurrence::Activation activation_;
  T clip_;
  Loop::Function loop_ = nullptr;
};

/// The elementwise work of one step on one item of the batch. `gates` holds the recurrent product
/// and is overwritten; `given` is the product of the step's input. Each includes its own bias.
template <class T>
class RecurrentCell {
 public:
  RecurrentCell(const Recurrence& layer, std::int64_t direction, std::int64_t hidden,
                const T* peepholes)
      : hidden_(hidden),
        peepholes_(peepholes),
        couples_input_and_forget_(layer.couples_input_and_forget) {
    const int count = layer.activations_per_direction();
    for (int i = 0; i < count; ++i) {
      // An LSTM's third function reads the cell state, which is not clipped.
      functions_.emplace_back(layer.activations[direction * count + i], i < 2 ? layer.clip : 0);
    }
  }

  void step_rnn(T* gates, const T* given, T* h) const {
    add(gates, given, hidden_);
    functions_[0].apply(gates, hidden_);
    std::copy_n(gates, hidden_, h);
  }

  /// The update and the reset gate of a GRU.
  void open_gru(T* gates, const T* given) const {
    add(gates, given, 2 * hidden_);
    functions_[0].apply(gates, 2 * hidden_);
  }

  /// `candidate` is the recurrent part of the hidden gate, with the reset gate applied.
  void close_gru(const T* update, T* __restrict candidate, const T* given, T* __restrict h) const {
    add(candidate, given + 2 * hidden_, hidden_);
    functions_[1].apply(candidate, hidden_);
    for (std::int64_t i = 0; i < hidden_; ++i)
      h[i] = (1 - update[i]) * candidate[i] + update[i] * h[i];
  }

  void step_lstm(T* gates, const T* given, T* __restrict h, T* __restrict c) const {
    T* const input = gates;
    T* const output = gates + hidden_;
    T* const forget = gates + 2 * hidden_;
    T* const cell = gates + 3 * hidden_;
    const auto open_with_peephole = [&](T* gate) {
      for (std::int64_t i = 0; i < hidden_; ++i) gate[i] += peepholes_[gate - gates + i] * c[i];
      functions_[0].apply(gate, hidden_);
    };
    add(gates, given, 4 * hidden_);
    if (peepholes_) {
      open_with_peephole(input);
      open_with_peephole(forget);
    } else {
      functions_[0].apply(gates, 3 * hidden_);
    }
    functions_[1].apply(cell, hidden_);
    for (std::int64_t i = 0; i < hidden_; ++i) {
      c[i] = (couples_input_and_forget_ ? 1 - input[i] : forget[i]) * c[i] + input[i] * cell[i];
      h[i] = c[i];
    }
    if (peepholes_) open_with_peephole(output);
    functions_[2].apply(h, hidden_);
    for (std::int64_t i = 0; i < hidden_; ++i) h[i] *= output[i];
  }

 private:
  static void add(T* __restrict to, const T* from, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) to[i] += from[i];
  }

  std::int64_t hidden_;
  const T* peepholes_;  // null for none
  bool couples_input_and_forget_;
  std::vector<GateFunction<T>> functions_;
};

}  // namespace headrace::cpu
