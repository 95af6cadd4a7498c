// Comes before each file of whole kernels. Indices have 64 bits throughout.

constexpr int kLaunchThreads = 256;

template <class Visit>
__device__ inline void for_each_index(i64 count, Visit visit) {
  const i64 step = i64(gridDim.x) * blockDim.x;
  for (i64 index = i64(blockIdx.x) * blockDim.x + threadIdx.x; index < count; index += step)
    visit(index);
}

/// Takes the last digit, in base `base`, off a number that is not negative.
__device__ inline i64 take_digit(i64& number, i64 base) {
  // A division in 32 bits costs a fraction of one in 64.
  const i64 rest = (number | base) >> 32 == 0 ? i64(u32(number) / u32(base)) : number / base;
  const i64 digit = number - rest * base;
  number = rest;
  return digit;
}

struct Float16 {
  u16 bits;
};
struct BFloat16 {
  u16 bits;
};

template <class Number>
__device__ inline Number widen(Number value) {
  return value;
}
__device__ inline float widen(Float16 value) { return from_float16(value.bits); }
__device__ inline float widen(BFloat16 value) { return bit_cast<float>(u32(value.bits) << 16); }

template <class Number>
__device__ inline void narrow(Number value, Number& to) {
  to = value;
}
__device__ inline void narrow(float value, Float16& to) { to.bits = to_float16(value); }
__device__ inline void narrow(float value, BFloat16& to) {
  const u32 bits = bit_cast<u32>(value);
  to.bits = value != value ? u16(0x7fc0) : u16((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
