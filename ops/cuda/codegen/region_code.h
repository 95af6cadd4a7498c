#pragma once

#include "ops/cuda/codegen/kernel_source.h"

namespace headrace::cuda {

/// The kernels that compute a fused program for inputs of certain shapes. Making them needs no GPU.
///
/// A reduction's order follows from its shape alone, and is the same fused or not: each thread of a
/// row takes groups of four elements in turn, and the threads' results meet in a fixed tree.
struct RegionCode {
  /// Nothing where fused code does not apply.
  static std::optional<RegionCode> make(const FusedProgram& program, std::span<const Shape> inputs);

  FusedSchedule schedule;
  /// Of the program's values, and then of the partial results of long reductions.
  std::vector<Type> types;
  std::vector<KernelCall> calls;
};

}  // namespace headrace::cuda
