#pragma once

#include <complex>

#include <headrace/kernel.h>

// The spectra of many short float32 lines, as of the frames of a sound. Each lane of a vector has
// a line of its own, so a line's bits do not depend on the others.
namespace headrace::cpu {

bool suits_fourier_lines(std::int64_t n);

/// Transforms `n` points of each of `lines` rows of `given` values, which are cut or padded with
/// zeros, and writes the first n / 2 + 1 frequencies of each.
void fourier_lines(const KernelContext& context, const float* in, std::int64_t lines,
                   std::int64_t given, std::int64_t n, std::complex<float>* out);

}  // namespace headrace::cpu
