#include "ops/cpu/loops.h"

#include <map>

#include "ops/elementwise.h"

namespace headrace::cpu {
namespace {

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

 private:
  const Stored<T>* data_;
  Stored<T> scalar_{};
};

template <class Function, class T, class... Readers>
void apply(void* out, std::int64_t count, Readers... in) {
  using Result = decltype(Function()(in[0]...));
  // C++ promotes narrow integers, but the op's result has its operands' type.
  using Out = Stored<std::conditional_t<std::is_same_v<Result, bool>, bool, T>>;
  auto* result = static_cast<Out*>(out);
#pragma GCC ivdep
  for (std::int64_t i = 0; i < count; ++i) result[i] = static_cast<Out>(Function()(in[i]...));
}

template <class Function, class T, int kScalarMask>
void run(void* out, const void* const* in, std::int64_t count) {
  using First = Reader<T, kScalarMask == 1>;
  using Second = Reader<T, kScalarMask == 2>;
  if constexpr (std::is_invocable_v<Function, T>) {
    apply<Function, T>(out, count, First(in[0]));
  } else if constexpr (std::is_invocable_v<Function, T, T>) {
    apply<Function, T>(out, count, First(in[0]), Second(in[1]));
  } else {
    apply<Function, T>(out, count, Reader<bool, false>(in[0]), First(in[1]), First(in[2]));
  }
}

template <class T, class Function>
Loop compile(const ElementwiseOp& op, const Function& function) {
  Loop loop{{}, op.ns_per_float, op.divides && std::is_integral_v<T>};
  if constexpr (std::is_same_v<Function, LibraryFunction>) {
    loop.by_scalar_mask[0] = library_loop(function.name, kDTypeOf<T>);
  } else {
    loop.by_scalar_mask[0] = run<Function, T, 0>;
    // Other dtypes are rare enough to have their scalars spread over a tile, which saves code.
    if constexpr (std::is_invocable_v<Function, T, T> &&
                  contains(kFloats | TypeList<std::int32_t, std::int64_t>(), kDTypeOf<T>)) {
      loop.by_scalar_mask[1] = run<Function, T, 1>;
      loop.by_scalar_mask[2] = run<Function, T, 2>;
    }
  }
  return loop;
}

}  // namespace

const Loop& find_loop(std::string_view op, DType dtype) {
  static const auto* const loops = [] {
    auto* table = new std::map<std::pair<std::string_view, DType>, Loop>;
    lane::for_each_elementwise_op([&]<class... Ts>(const ElementwiseOp& def,
                                                   TypeList<Ts...> /*types*/,
                                                   const auto& function) {
      (table->emplace(std::pair(std::string_view(def.name), kDTypeOf<Ts>),
                      compile<Ts>(def, function)),
       ...);
    });
    return table;
  }();
  const auto found = loops->find({op, widened(dtype)});
  if (found == loops->end()) fail_unsupported(dtype);
  return found->second;
}

}  // namespace headrace::cpu
