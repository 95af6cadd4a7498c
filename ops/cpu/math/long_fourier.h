#pragma once

#include <span>

#include <headrace/kernel.h>

#include "ops/cpu/math/fourier.h"

namespace headrace::cpu {

/// A longer line takes too long for one step, which can be neither shared nor cancelled.
inline constexpr std::int64_t kLongestDirectFourier = 1 << 16;

/// The unscaled forward transform of a long line, in place, made of many short ones.
void long_fourier_forward(const KernelContext& context, std::span<Phasor> line);

}  // namespace headrace::cpu
