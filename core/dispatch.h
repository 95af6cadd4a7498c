#pragma once

#include <type_traits>

#include <headrace/dtype.h>

#include "core/fail.h"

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

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <class T>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<std::complex<T>> = true;

/// The type that arithmetic on T is done in.
template <class T>
using Widened = std::conditional_t<kIsHalf<T>, float, T>;

template <class... Ts>
constexpr bool contains(TypeList<Ts...> /*types*/, DType dtype) {
  return ((dtype == kDTypeOf<Ts>) || ...);
}

constexpr bool is_half(DType dtype) { return contains(kHalves, dtype); }
constexpr DType widened(DType dtype) { return is_half(dtype) ? DType::kFloat32 : dtype; }

[[noreturn]] inline void fail_unsupported(DType dtype) {
  fail(ErrorCode::kUnimplemented, "dtype {} is not supported", to_string(dtype));
}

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

/// For code that only moves elements: calls `body<T>()` with one T for all dtypes of a size.
template <class Body>
void dispatch_storage(DType dtype, const Body& body) {
  if (dtype == DType::kString) return body.template operator()<std::string>();
  if (is_handle(dtype)) return body.template operator()<Handle>();
  switch (size_of(dtype)) {
    case 1:
      return body.template operator()<std::uint8_t>();
    case 2:
      return body.template operator()<std::uint16_t>();
    case 4:
      return body.template operator()<std::uint32_t>();
    case 8:
      return body.template operator()<std::uint64_t>();
    case 16:
      return body.template operator()<std::complex<double>>();
    default:
      fail_unsupported(dtype);
  }
}

}  // namespace headrace
