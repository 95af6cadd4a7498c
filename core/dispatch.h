#pragma once

#include <type_traits>

#include <headrace/dtype_sets.h>

#include "core/fail.h"

namespace headrace {

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <class T>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<std::complex<T>> = true;

/// The type that arithmetic on T is done in.
template <class T>
using Widened = std::conditional_t<kIsHalf<T>, float, T>;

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
