#include "ops/elementwise/formula.h"

#include <map>
#include <mutex>

#include <headrace/ops.h>

#include "core/process/fork.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/lane_trace.h"

namespace headrace {
namespace {

using lane::Traced;
using lane::Tracer;

template <class T>
Traced<T> next_operand() {
  return Traced<T>::of(Formula::Primitive::kOperand);
}

template <class... Operands, class Function>
int apply_to_operands(const Function& function) {
  return std::apply(function, std::tuple{next_operand<Operands>()...}).step();
}

/// Returns the result's step.
template <class T, class Function>
int trace(const ElementwiseOp& op, const Function& function) {
  using V = Traced<T>;
  if constexpr (std::is_same_v<Function, LibraryFunction>) {
    const V x = next_operand<T>();
    if (op_registry().find(op.name).inputs.size() == 1) return V::call(function.name, x).step();
    return V::call(function.name, x, next_operand<T>()).step();
  } else if constexpr (std::is_invocable_v<Function, V>) {
    return apply_to_operands<T>(function);
  } else if constexpr (std::is_invocable_v<Function, V, V>) {
    return apply_to_operands<T, T>(function);
  } else if constexpr (std::is_invocable_v<Function, Traced<bool>, V, V>) {
    return apply_to_operands<bool, T, T>(function);
  } else {
    return apply_to_operands<T, T, T>(function);
  }
}

template <class... Ts, class Function, class... More>
std::optional<int> trace_among(const ElementwiseOp& op, DType dtype, TypeList<Ts...> /*types*/,
                               const Function& function, const More&... more) {
  std::optional<int> result;
  const auto try_type = [&]<class T>() {
    if constexpr (!std::is_same_v<T, std::string>) {
      if (dtype == kDTypeOf<T>) result = trace<T>(op, function);
    }
  };
  (try_type.template operator()<Ts>(), ...);
  if constexpr (sizeof...(More) > 0) {
    if (!result) return trace_among(op, dtype, more...);
  }
  return result;
}

/// As `cast_elements` has it. Returns the result's step.
template <class To, class From>
int trace_saturating_cast() {
  using Wide = std::conditional_t<(sizeof(To) < 4), std::int32_t, To>;
  using Limits = std::numeric_limits<To>;
  using V = Traced<From>;
  const V x = next_operand<From>();
  const auto is_too_high = V(Limits::max()) <= x;
  const V safe = select(is_too_high | lane::is_nan(x), V(0), lane::at_least(V(Limits::min()), x));
  return Traced<To>(select(is_too_high, Traced<Wide>(Limits::max()), Traced<Wide>(safe))).step();
}

int trace_bfloat16_cast(bool narrows) {
  using Bits = Traced<std::uint32_t>;
  using Short = Traced<std::uint16_t>;
  constexpr auto kReinterpret = Formula::Primitive::kReinterpret;
  if (!narrows) {
    const Bits bits(Short::of(kReinterpret, next_operand<BFloat16>()));
    return from_bits(bits << Bits(16)).step();
  }
  const Traced<float> x = next_operand<float>();
  const Bits nearest_even =
      (to_bits(x) + Bits(0x7FFF) + ((to_bits(x) >> Bits(16)) & Bits(1))) >> Bits(16);
  const Short rounded(select(lane::is_nan(x), Bits(0x7FC0), nearest_even));
  return Traced<BFloat16>::of(kReinterpret, rounded).step();
}

}  // namespace

const Formula* find_formula(std::string_view op, DType dtype) {
  static auto& mutex = *new ForkSafeMutex;
  static auto& formulas = *new std::map<std::pair<std::string, DType>, std::optional<Formula>>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = formulas.try_emplace({std::string(op), dtype});
  std::optional<Formula>& formula = entry->second;
  if (is_new) {
    lane::for_each_elementwise_op([&](const ElementwiseOp& def, const auto&... definitions) {
      if (def.name != op) return;
      Tracer tracer;
      if (const auto result = trace_among(def, dtype, definitions...))
        formula = tracer.finish(*result);
    });
  }
  return formula ? &*formula : nullptr;
}

Formula cast_formula(DType from, DType to) {
  using enum Formula::Primitive;
  Tracer tracer;
  if (from == to) return tracer.finish(Tracer::step(kOperand, from, {}));
  if (from == DType::kBFloat16 || to == DType::kBFloat16) {
    return tracer.finish(trace_bfloat16_cast(to == DType::kBFloat16));
  }
  if (contains(kFloats, from) && contains(kInts, to)) {
    return tracer.finish(dispatch(kFloats, from, [&]<class From>() {
      return dispatch(kInts, to, []<class To>() { return trace_saturating_cast<To, From>(); });
    }));
  }
  const int x = Tracer::step(kOperand, from, {});
  if (to != DType::kBool) return tracer.finish(Tracer::step(kConvert, to, {x}));
  return tracer.finish(
      Tracer::step(kNotEqual, to, {x, Tracer::constant(from, Tensor::zeros(from, {}).data())}));
}

}  // namespace headrace
