#pragma once

#include "ops/cuda/kernel_source.h"

namespace headrace::cuda {

/// A loop body over a shape, with where its operands and results are.
struct Loop {
  struct Stream {
    int value;
    Dims strides = {};  // none for a value that is not in memory
    std::int64_t offset = 0;
    Tensor constant = {};
    bool is_in_register = false;  // named `r` and its number
  };

  /// A stage's loop. Its results are stored unless it reduces them. `in_registers` is by value.
  static Loop of(const FusedProgram& program, const FusedSchedule& schedule,
                 const FusedSchedule::Stage& stage, const std::vector<bool>& in_registers = {});
  /// One that only reads the elements of a value, and stores them in `copy` if that is one.
  static Loop reading(int value, DType dtype, std::int64_t size, int copy = -1);

  /// How many neighbouring elements can be taken at once: at most 16 bytes of any operand, and a
  /// divisor of `period`. Where only one axis is left, it need not divide that.
  int lanes(std::int64_t period) const;

  /// Statements for elements `i` to `i + lanes`. `use`, if given, says what to do with the
  /// first result, in a loop over `l`.
  std::string write(KernelSource& kernel, int lanes,
                    const std::function<std::string(const std::string& result)>& use = {}) const;

  LoopBody body;
  Dims dims;
  std::vector<Stream> reads;
  std::vector<Stream> writes;
};

}  // namespace headrace::cuda
