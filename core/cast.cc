#include "core/cast.h"

#include <limits>

#include <headrace/tensor.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "core/half.h"

namespace headrace {
namespace {

template <class To, class From>
To saturated(From value) {
  using Limits = std::numeric_limits<To>;
  if (value != value) return 0;
  if constexpr (sizeof(To) < 4) {  // a float holds the limits exactly
    return static_cast<To>(
        static_cast<std::int32_t>(std::clamp<From>(value, Limits::min(), Limits::max())));
  }
  if (value >= static_cast<From>(Limits::max())) return Limits::max();
  if (value <= static_cast<From>(Limits::min())) return Limits::min();
  return static_cast<To>(value);
}

template <class To, class From>
To converted(From value) {
  if constexpr (kIsComplex<From> && !kIsComplex<To>) {
    return converted<To>(value.real());
  } else if constexpr (kIsComplex<To> && !kIsComplex<From>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return saturated<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

void cast_through_float(DType from_dtype, const void* from, DType to_dtype, void* to,
                        std::int64_t count) {
  constexpr std::int64_t kTile = 1024;
  std::array<float, kTile> tile;
  for (std::int64_t done = 0; done < count; done += kTile) {
    const std::int64_t n = std::min(kTile, count - done);
    cast_elements(from_dtype, element_at(from, from_dtype, done), DType::kFloat32, tile.data(), n);
    cast_elements(DType::kFloat32, tile.data(), to_dtype, element_at(to, to_dtype, done), n);
  }
}

}  // namespace

void cast_elements(DType from_dtype, const void* from, DType to_dtype, void* to,
                   std::int64_t count) {
  from_dtype = unquantized(from_dtype);
  to_dtype = unquantized(to_dtype);
  if (from_dtype == to_dtype) return copy_elements(from_dtype, from, to, count);
  if (is_half(from_dtype) && to_dtype == DType::kFloat32) {
    return widen(from_dtype, from, static_cast<float*>(to), count);
  }
  if (from_dtype == DType::kFloat32 && is_half(to_dtype)) {
    return narrow(to_dtype, static_cast<const float*>(from), to, count);
  }
  if (is_half(from_dtype) || is_half(to_dtype)) {
    return cast_through_float(from_dtype, from, to_dtype, to, count);
  }
  dispatch(kNumbers | kBools, from_dtype, [=]<class From>() {
    dispatch(kNumbers | kBools, to_dtype, [=]<class To>() {
      const auto* source = static_cast<const From*>(from);
      std::transform(source, source + count, static_cast<To*>(to),
                     [](From value) { return converted<To>(value); });
    });
  });
}

Tensor cast(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  if (tensor.is_on_device()) return cast(tensor.on_host(), dtype);
  Tensor result(dtype, tensor.shape());
  cast_elements(tensor.dtype(), tensor.data(), dtype, result.mutable_data(), tensor.size());
  return result;
}

std::vector<double> as_doubles(const Tensor& tensor) {
  const bool is_complex = contains(kComplexes, tensor.dtype());
  const Tensor wide = cast(tensor, is_complex ? DType::kComplex128 : DType::kFloat64);
  const auto* first = static_cast<const double*>(wide.data());
  return {first, first + wide.size() * (is_complex ? 2 : 1)};
}

}  // namespace headrace
