#pragma once

#include <bit>
#include <cfloat>
#include <cstring>

#include <headrace/tensor.h>

#include "test/cuda/emulator/device.h"

// How the stand-ins for libraries read and write device memory, in work that has been enqueued.
namespace headrace::emulated {

/// For the call itself: by the time that its work runs, the memory's free may have been enqueued.
inline void require_on_device(DType dtype, const void* data, std::int64_t count) {
  const auto lock = lock_device();
  if (!is_device_memory(data, count * size_of(dtype)))
    fault("a library is given too little memory");
}

/// `count` elements, converted to T.
template <class T>
std::vector<T> read_numbers(DType dtype, const void* data, std::int64_t count) {
  const Tensor wide = cast(Tensor::view(dtype, {count}, data), kDTypeOf<T>);
  return {wide.values<T>().begin(), wide.values<T>().end()};
}

template <class T>
void write_numbers(const std::vector<T>& values, DType dtype, void* data) {
  const Tensor narrow = cast(Tensor::of(values), dtype);
  std::memcpy(data, narrow.data(), narrow.byte_size());
}

inline double lowest_finite(DType dtype) {
  if (dtype == DType::kFloat16) return -0x1.ffcp15;
  if (dtype == DType::kBFloat16) return -0x1.fep127;
  return dtype == DType::kFloat32 ? -FLT_MAX : -DBL_MAX;
}

/// Keeps ten bits of the fraction, as tensor cores do.
inline double to_tf32(double value) {
  constexpr std::uint32_t kDropped = (1U << 13) - 1;
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(static_cast<float>(value)) & ~kDropped);
}

}  // namespace headrace::emulated
