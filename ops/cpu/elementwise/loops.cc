#include "ops/cpu/elementwise/loops.h"

#include <map>

#include "ops/cpu/base/kernels.h"
#include "ops/cpu/elementwise/float16_loops.h"
#include "ops/elementwise/elementwise.h"

namespace headrace::cpu {
namespace {

/// These get further forms of each loop. The rest are too rare to be worth the code.
constexpr auto kCommonTypes = kFloats | TypeList<std::int32_t, std::int64_t>();

template <class Function>
constexpr bool kIsCommon = false;
template <class Function>
constexpr bool kIsCommon<Common<Function>> = true;

/// The compiler vectorizes over bytes, but not over bools in memory.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

template <class T, bool kIsScalar>
class Reader {
 public:
  explicit Reader(const void* data) : data_(static_cast<const Stored<T>*>(data)) {
    if constexpr (kIsScalar) scalar_ = *data_;
  }
  decltype(auto) operator[](std::int64_t i) const {
    const Stored<T>& value = kIsScalar ? scalar_ : data_[i];
    if constexpr (std::is_same_v<T, bool>) {
      return value != 0;
    } else {
      return value;
    }
  }

  void prefetch(std::int64_t first, std::int64_t count) const {
    if constexpr (!kIsScalar) prefetch_ahead(data_ + first, count * std::int64_t{sizeof(T)});
  }

 private:
  const Stored<T>* data_;
  Stored<T> scalar_{};
};

template <class Function, class T, class... Readers>
// The readers are copies, so that the compiler knows that no store changes them.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
void apply(void* out, std::int64_t count, Readers... in) {
  using Result = decltype(Function()(in[0]...));
  // C++ promotes narrow integers, but the op's result has its operands' type.
  using Out = Stored<std::conditional_t<std::is_same_v<Result, bool>, bool, T>>;
  auto* result = static_cast<Out*>(out);
  std::int64_t done = 0;
  if constexpr (contains(kCommonTypes | kComplexes, kDTypeOf<T>)) {
    constexpr std::int64_t kBlock = std::is_same_v<Result, bool> ? 64 : 256 / sizeof(T);
    for (; done + kBlock <= count; done += kBlock) {
      (in.prefetch(done, kBlock), ...);
      prefetch_ahead(result + done, kBlock * sizeof(Out));
#pragma GCC ivdep
#pragma GCC unroll 1
      for (std::int64_t i = 0; i < kBlock; ++i)
        result[done + i] = static_cast<Out>(Function()(in[done + i]...));
    }
  }
#pragma GCC ivdep
  for (std::int64_t i = done; i < count; ++i) result[i] = static_cast<Out>(Function()(in[i]...));
}

/// A formula that was left out of line would keep the loop from being vectorized.
template <class Function, class T, int kScalarMask>
[[gnu::flatten]] void run(void* out, const void* const* in, std::int64_t count) {
  using First = Reader<T, kScalarMask == 1>;
  using Second = Reader<T, kScalarMask == 2>;
  if constexpr (std::is_invocable_v<Function, T>) {
    apply<Function, T>(out, count, First(in[0]));
  } else if constexpr (std::is_invocable_v<Function, T, T>) {
    apply<Function, T>(out, count, First(in[0]), Second(in[1]));
  } else {
    using Condition = std::conditional_t<std::is_invocable_v<Function, bool, T, T>, bool, T>;
    apply<Function, T>(out, count, Reader<Condition, false>(in[0]), First(in[1]), First(in[2]));
  }
}

template <class T, class Function>
Loop compile(const ElementwiseOp& op, const Function& function) {
  Loop loop{{}, {}, op.ns_per_float, std::is_integral_v<T> ? op.rule : IntegerRule::kAny};
  if constexpr (std::is_same_v<Function, LibraryFunction>) {
    loop.by_scalar_mask[0] = library_loop(function.name, kDTypeOf<T>);
  } else {
    loop.by_scalar_mask[0] = run<Function, T, 0>;
    if constexpr (kIsCommon<Function> && contains(kCommonTypes, kDTypeOf<T>)) {
      loop.by_scalar_mask[1] = run<Function, T, 1>;
      loop.by_scalar_mask[2] = run<Function, T, 2>;
    }
#ifdef __F16C__
    if constexpr (kIsCommon<Function> && std::is_same_v<T, float> && requires {
                    { function(T(), T()) } -> std::same_as<float>;
                  }) {
      loop.on_float16 = {run_on_float16<Function, 0>, run_on_float16<Function, 1>,
                         run_on_float16<Function, 2>};
    }
#endif
  }
  return loop;
}

using LoopTable = std::map<std::pair<std::string_view, DType>, Loop>;

template <class... Ts, class Function, class... More>
void add_loops(LoopTable& table, const ElementwiseOp& op, TypeList<Ts...> /*types*/,
               const Function& function, const More&... more) {
  (table.emplace(LoopTable::key_type(op.name, kDTypeOf<Ts>), compile<Ts>(op, function)), ...);
  if constexpr (sizeof...(More) > 0) add_loops(table, op, more...);
}

}  // namespace

const Loop& find_loop(std::string_view op, DType dtype) {
  static const LoopTable* const loops = [] {
    auto* table = new LoopTable;
    lane::for_each_elementwise_op([&](const ElementwiseOp& def, const auto&... formulas) {
      add_loops(*table, def, formulas...);
    });
    // From its formula, the compiler would shuffle the parts apart and together again.
    using FlipLastBit = decltype([](std::int64_t parts) { return parts ^ INT64_MIN; });
    table->at({"Conj", DType::kComplex64}).by_scalar_mask[0] = run<FlipLastBit, std::int64_t, 0>;
    return table;
  }();
  const auto found = loops->find({op, widened(dtype)});
  if (found == loops->end()) fail_unsupported(dtype);
  return found->second;
}

}  // namespace headrace::cpu
