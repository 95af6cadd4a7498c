#pragma once

#include <complex>
#include <cstdint>

// Discrete Fourier transforms of one contiguous line, of any positive length n, in O(n log n).
// None is scaled, and no output may overlap its input.
namespace headrace::cpu {

using Phasor = std::complex<double>;

void fourier_forward(const Phasor* in, Phasor* out, std::int64_t n);
void fourier_inverse(const Phasor* in, Phasor* out, std::int64_t n);
/// Writes the first n / 2 + 1 frequencies; the others mirror them.
void fourier_forward(const double* in, Phasor* out, std::int64_t n);
/// Reads the first n / 2 + 1 frequencies.
void fourier_inverse(const Phasor* in, double* out, std::int64_t n);

/// About how long one of them takes.
double fourier_ns(std::int64_t n);

}  // namespace headrace::cpu
