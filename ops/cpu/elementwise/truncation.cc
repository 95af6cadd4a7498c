#include "ops/cpu/elementwise/truncation.h"

#include <bit>
#include <cmath>

namespace headrace::cpu {
namespace {

/// 0 for a dtype that has none.
int significand_bits(DType dtype) {
  if (dtype == DType::kFloat64 || dtype == DType::kComplex128) return 53;
  if (dtype == DType::kFloat32 || dtype == DType::kComplex64) return 24;
  if (dtype == DType::kFloat16) return 11;
  return dtype == DType::kBFloat16 ? 8 : 0;
}

template <class Real, class Bits>
void clear_low_bits(Tensor& tensor, int count) {
  for (Real& value :
       std::span(static_cast<Real*>(tensor.mutable_data()), tensor.byte_size() / sizeof(Real))) {
    // A NaN could become an infinity.
    if (!std::isnan(value))
      value = std::bit_cast<Real>(std::bit_cast<Bits>(value) >> count << count);
  }
}

}  // namespace

Tensor truncated_for(DType dtype, const Tensor& input) {
  const int from = significand_bits(input.dtype());
  const int to = significand_bits(dtype);
  // TensorFlow truncates to bfloat16 only from float32, and rounds from the others.
  if (to == 0 || from <= to || (dtype == DType::kBFloat16 && input.dtype() != DType::kFloat32))
    return input;
  Tensor result = input;
  if (from == significand_bits(DType::kFloat64)) {
    clear_low_bits<double, std::uint64_t>(result, from - to);
  } else {
    clear_low_bits<float, std::uint32_t>(result, from - to);
  }
  return result;
}

}  // namespace headrace::cpu
