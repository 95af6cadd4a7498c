// The primitives of formulas that C++ has no operator or function for.

template <class T>
__device__ inline Complex<T> operator+(Complex<T> x, Complex<T> y) {
  return {x.re + y.re, x.im + y.im};
}
template <class T>
__device__ inline Complex<T> operator-(Complex<T> x, Complex<T> y) {
  return {x.re - y.re, x.im - y.im};
}
template <class T>
__device__ inline Complex<T> operator-(Complex<T> x) {
  return {-x.re, -x.im};
}

template <class T>
__device__ inline Complex<T> operator*(Complex<T> x, Complex<T> y) {
  return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}
/// Smith's method, in double, which squares nothing that might overflow.
template <class T>
__device__ inline Complex<T> operator/(Complex<T> x, Complex<T> y) {
  const double a = x.re, b = x.im, c = y.re, d = y.im;
  if (c == 0 && d == 0) return {T(a / c), T(b / c)};
  if (fabs(c) < fabs(d)) {
    const double ratio = c / d, scale = c * ratio + d;
    return {T((a * ratio + b) / scale), T((b * ratio - a) / scale)};
  }
  const double ratio = d / c, scale = d * ratio + c;
  return {T((b * ratio + a) / scale), T((b - a * ratio) / scale)};
}
template <class T>
__device__ inline bool operator==(Complex<T> x, Complex<T> y) {
  return x.re == y.re && x.im == y.im;
}
template <class T>
__device__ inline bool operator!=(Complex<T> x, Complex<T> y) {
  return !(x == y);
}
template <class T>
__device__ inline Complex<T> conj(Complex<T> x) {
  return {x.re, -x.im};
}

template <class T>
__device__ inline T integer_power(T base, T exponent) {
  u64 result = 1;
  for (u64 factor = base; exponent > 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 == 1) result *= factor;
  }
  return T(result);
}
