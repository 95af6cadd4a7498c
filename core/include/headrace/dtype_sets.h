#pragma once

#include <headrace/dtype.h>

// Sets of dtypes, to test with `contains(kFloats | kHalves, dtype)` or to `dispatch` on.
namespace headrace {

template <class... Ts>
struct TypeList {};

template <class... As, class... Bs>
constexpr TypeList<As..., Bs...> operator|(TypeList<As...> /*a*/, TypeList<Bs...> /*b*/) {
  return {};
}

inline constexpr TypeList<float, double> kFloats;
inline constexpr TypeList<Float16, BFloat16> kHalves;
inline constexpr TypeList<std::int8_t, std::int16_t, std::int32_t, std::int64_t> kSignedInts;
inline constexpr TypeList<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t> kUnsignedInts;
inline constexpr TypeList<std::complex<float>, std::complex<double>> kComplexes;
inline constexpr TypeList<bool> kBools;
inline constexpr TypeList<std::string> kStrings;
inline constexpr auto kInts = kSignedInts | kUnsignedInts;
inline constexpr auto kReals = kFloats | kInts;
inline constexpr auto kNumbers = kReals | kComplexes;
inline constexpr auto kPlainTypes = kNumbers | kHalves | kBools;
inline constexpr auto kElementTypes = kPlainTypes | kStrings;

template <class... Ts>
constexpr bool contains(TypeList<Ts...> /*types*/, DType dtype) {
  return ((dtype == kDTypeOf<Ts>) || ...);
}

constexpr bool is_half(DType dtype) { return contains(kHalves, dtype); }
constexpr DType widened(DType dtype) { return is_half(dtype) ? DType::kFloat32 : dtype; }

[[noreturn]] void fail_unsupported(DType dtype);

/// Calls `body<T>()` with the C++ type of `dtype`, and fails if the list lacks it.
template <class First, class... Rest, class Body>
auto dispatch(TypeList<First, Rest...> /*types*/, DType dtype, const Body& body) {
  if (dtype == kDTypeOf<First>) return body.template operator()<First>();
  if constexpr (sizeof...(Rest) > 0) {
    return dispatch(TypeList<Rest...>(), dtype, body);
  } else {
    fail_unsupported(dtype);
  }
}

}  // namespace headrace
