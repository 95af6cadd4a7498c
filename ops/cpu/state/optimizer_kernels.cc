#include <algorithm>
#include <array>
#include <tuple>

#include "core/dispatch.h"
#include "core/elements.h"
#include "core/half.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/state/variables.h"
#include "ops/runtime/kernel_call.h"
#include "ops/state/optimizer_operands.h"
#include "ops/state/optimizer_rules.h"

namespace headrace::cpu {
namespace {

/// What a rule's loop works on. Several variables may be the same one.
struct OptimizerArrays {
  std::array<void*, kMostOptimizerVariables> variables{};
  const void* gradient = nullptr;
};

template <template <class> class Rule, class T>
void run_optimizer_rule(const void* scalars, bool option, const OptimizerArrays& arrays,
                        std::int64_t begin, std::int64_t end) {
  const Rule<T> rule(static_cast<const T*>(scalars), option);
  const T* const gradient = static_cast<const T*>(arrays.gradient);
  std::array<T*, Rule<T>::kVariables> variables{};
  for (std::size_t k = 0; k < variables.size(); ++k)
    variables[k] = static_cast<T*>(arrays.variables[k]);
  std::apply(
      [=](auto*... variable) {
        for (std::int64_t i = begin; i < end; ++i) rule(gradient[i], variable[i]...);
      },
      variables);
}

/// Updates all of an optimizer's variables in one pass, and under all of their locks.
struct OptimizerKernel {
  using Scalars = std::array<std::complex<double>, kMostOptimizerScalars>;  // room for any dtype

  void operator()(KernelContext& context) const {
    const Scalars scalars = read_scalars(context);
    const Tensor& gradient = context.input(gradient_input);
    OptimizerVariables variables{};
    for (int k = 0; k < variable_count; ++k) variables[k] = &variable_of(context.input(k), dtype);
    if (outputs_ref) context.set_output(0, context.input(0));

    const auto locks = lock_by_address(variables);
    OptimizerArrays arrays{.gradient = gradient.data()};
    for (int k = 0; k < variable_count; ++k) {
      Tensor& value = initialized_value(*variables[k]);
      check_gradient_fits(*variables[k], value, gradient);
      arrays.variables[k] = value.mutable_data();
    }
    // A cancelled run must not leave half of an update behind.
    std::atomic<bool> never = false;
    Cancellation uncancellable(never);
    const auto bytes = static_cast<double>(size_of(widened(dtype)) * (2 * variable_count + 1));
    Contexts::under(uncancellable, context)
        .parallel_for(gradient.size(), kNsPerByte * bytes,
                      [&](std::int64_t begin, std::int64_t end) {
                        if (is_half(dtype)) return update_halves(scalars, arrays, begin, end);
                        loop(scalars.data(), option, arrays, begin, end);
                      });
  }

  Scalars read_scalars(const KernelContext& context) const {
    Scalars scalars;
    for (int input = variable_count, count = 0; input < context.input_count(); ++input) {
      if (input == gradient_input) continue;
      const Tensor& scalar = context.input(input);
      check_is_scalar(*def, input, scalar);
      void* const place = element_at(scalars.data(), widened(dtype), count++);
      if (is_half(dtype)) {
        widen(dtype, scalar.data(), static_cast<float*>(place), 1);
      } else {
        copy_elements(dtype, scalar.data(), place, 1);
      }
    }
    return scalars;
  }

  void update_halves(const Scalars& scalars, const OptimizerArrays& arrays, std::int64_t begin,
                     std::int64_t end) const {
    constexpr std::int64_t kTileSize = 512;
    std::array<std::array<float, kTileSize>, kMostOptimizerVariables> tiles;
    std::array<float, kTileSize> gradient;
    OptimizerArrays wide{.gradient = gradient.data()};
    for (int k = 0; k < variable_count; ++k) {
      const auto first = std::ranges::find(arrays.variables, arrays.variables[k]);
      wide.variables[k] = tiles[first - arrays.variables.begin()].data();
    }
    for (; begin < end; begin += kTileSize) {
      const std::int64_t count = std::min(kTileSize, end - begin);
      widen(dtype, element_at(arrays.gradient, dtype, begin), gradient.data(), count);
      for (int k = 0; k < variable_count; ++k) {
        widen(dtype, element_at(arrays.variables[k], dtype, begin),
              static_cast<float*>(wide.variables[k]), count);
      }
      loop(scalars.data(), option, wide, 0, count);
      for (int k = 0; k < variable_count; ++k) {
        narrow(dtype, static_cast<const float*>(wide.variables[k]),
               element_at(arrays.variables[k], dtype, begin), count);
      }
    }
  }

  decltype(&run_optimizer_rule<optimizers::Adam, float>) loop;
  const OpDef* def;
  DType dtype;
  int variable_count;
  int gradient_input;
  bool option;
  bool outputs_ref;
};

template <template <class> class Rule>
KernelFactory optimizer_factory(const char* option) {
  static_assert(Rule<float>::kVariables <= kMostOptimizerVariables &&
                Rule<float>::kScalars <= kMostOptimizerScalars);
  return [option](const KernelSetup& setup) -> Kernel {
    const Node& node = setup.node;
    const DType dtype = node.attr<DType>("T");
    return OptimizerKernel{dispatch(kFloats | kComplexes, widened(dtype),
                                    []<class T>() { return &run_optimizer_rule<Rule, T>; }),
                           node.def,
                           dtype,
                           Rule<float>::kVariables,
                           Rule<float>::kGradient,
                           option && node.attr<bool>(option),
                           !node.outputs.empty()};
  };
}

}  // namespace

void add_optimizer_kernels(Device& device) {
  optimizers::for_each_op(
      [&]<template <class> class Rule>(const std::string& op, const char* option) {
        device.add(op, optimizer_factory<Rule>(option));
      });
}

}  // namespace headrace::cpu
