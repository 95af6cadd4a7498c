// What CUDA C++ has built in, for the host's compiler. It comes after kernel_abi.h.

// Not null, so that it lies apart from __shared__ variables, which are poisoned for each block.
static const headrace::emulated::ThreadView* emulated_view =
    reinterpret_cast<const headrace::emulated::ThreadView*>(8);

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static
#define threadIdx (emulated_view->thread)
#define blockIdx (emulated_view->block)
#define blockDim (emulated_view->block_size)
#define gridDim (emulated_view->grid_size)
#define memcpy __builtin_memcpy
typedef decltype(sizeof 0) size_t;
constexpr int warpSize = 32;

/// `extern __shared__ T name[];` becomes `T* const name = DynamicShared();`.
struct DynamicShared {
  template <class T>
  operator T*() const {
    return static_cast<T*>(emulated_view->dynamic_shared);
  }
};

inline void __syncthreads() { emulated_view->barrier(false); }
inline int __syncthreads_or(int vote) { return emulated_view->barrier(vote) > 0; }
inline void __syncwarp(unsigned lanes = ~0u) { emulated_view->exchange(lanes, 0); }
inline void __threadfence() {}

template <class T>
T __shfl_sync(unsigned lanes, T value, int from) {
  static_assert(sizeof(T) <= 8 && !__is_class(T));
  unsigned long long bits = 0;
  memcpy(&bits, &value, sizeof(T));
  const auto* values = emulated_view->exchange(lanes, bits);
  bits = values->lanes >> (from & 31) & 1 ? values->of_lane[from & 31] : 0xf7f7f7f7f7f7f7f7;
  memcpy(&value, &bits, sizeof(T));
  return value;
}
template <class T>
T __shfl_xor_sync(unsigned lanes, T value, int bits) {
  return __shfl_sync(lanes, value, emulated_view->lane ^ bits);
}
template <class T>
T __shfl_down_sync(unsigned lanes, T value, unsigned by) {
  return __shfl_sync(lanes, value, emulated_view->lane + (emulated_view->lane + by < 32 ? by : 0));
}
template <class T>
T __shfl_up_sync(unsigned lanes, T value, unsigned by) {
  return __shfl_sync(lanes, value, emulated_view->lane - (emulated_view->lane >= by ? by : 0));
}
inline unsigned lanes_that_give(unsigned long long wanted, unsigned lanes, unsigned long long own) {
  const auto* values = emulated_view->exchange(lanes, own);
  unsigned found = 0;
  for (int lane = 0; lane < 32; ++lane) found |= unsigned(values->of_lane[lane] == wanted) << lane;
  return found & values->lanes;
}
inline unsigned __match_any_sync(unsigned lanes, long long key) {
  return lanes_that_give(key, lanes, key);
}
inline unsigned __ballot_sync(unsigned lanes, int vote) {
  return lanes_that_give(1, lanes, vote != 0);
}
inline int __any_sync(unsigned lanes, int vote) { return __ballot_sync(lanes, vote) != 0; }
inline int __all_sync(unsigned lanes, int vote) { return __ballot_sync(lanes, !vote) == 0; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
template <class T>
T __ldg(const T* from) {
  return *from;
}

// A thread runs alone until it waits for others.
template <class T, class U>
T atomicExch(T* at, U value) {
  const T old = *at;
  *at = value;
  return old;
}
template <class T, class U>
T atomicAdd(T* at, U value) {
  return atomicExch(at, *at + T(value));
}
inline unsigned atomicInc(unsigned* at, unsigned last) {
  return atomicExch(at, *at >= last ? 0 : *at + 1);
}
template <class T, class U, class V>
T atomicCAS(T* at, U expected, V value) {
  return atomicExch(at, *at == T(expected) ? T(value) : *at);
}
template <class T>
T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
T max(T a, T b) {
  return a < b ? b : a;
}

inline float from_float16(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short to_float16(float x) {
  return __builtin_bit_cast(unsigned short, _Float16(x));
}

// clang-format off
#define MATHS(name, parameters, ...)                                                       \
  extern "C" double name parameters(double);                                               \
  extern "C" float name##f parameters(float);                                              \
  inline float name parameters(float) { return name##f(__VA_ARGS__); }
#define ONE(T) (T x)
#define TWO(T) (T x, T y)
#define THREE(T) (T x, T y, T z)
#define UNARY(name) MATHS(name, ONE, x)
#define BINARY(name) MATHS(name, TWO, x, y)
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(ceil) UNARY(cos)
UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(lgamma)
UNARY(log) UNARY(log1p) UNARY(nearbyint) UNARY(rint) UNARY(round) UNARY(sin) UNARY(sinh) UNARY(sqrt)
UNARY(tan) UNARY(tanh) UNARY(trunc)
BINARY(atan2) BINARY(copysign) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot) BINARY(pow)
MATHS(fma, THREE, x, y, z)
#undef MATHS
#undef ONE
#undef TWO
#undef THREE
#undef UNARY
#undef BINARY
    // clang-format on

    extern "C" __attribute__((visibility("hidden"))) char __bss_start[],
    _end[];

template <class T>
constexpr bool kIsEmulatedPointer = false;
template <class T>
constexpr bool kIsEmulatedPointer<T*> = true;

template <auto kKernel, class... Parameters>
headrace::emulated::KernelEntry emulated_entry(void (*)(Parameters...)) {
  static constexpr headrace::emulated::KernelEntry::Parameter kParameters[] = {
      {sizeof(Parameters), kIsEmulatedPointer<Parameters>}..., {}};
  struct Call {
    // Braces evaluate their arguments in order.
    Call(Parameters... arguments) { kKernel(arguments...); }
    static void run(void** arguments) { Call{*static_cast<Parameters*>(*arguments++)...}; }
  };
  return {Call::run, kParameters, &emulated_view, __bss_start, _end};
}
