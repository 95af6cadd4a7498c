#pragma once

#include "ops/cuda/codegen/kernel_source.h"

namespace headrace::cuda {

inline constexpr const char* kBadIndexMessage = "an index is out of range";

/// A value that is read through an index map, in place of an array in memory.
class IndexedRead {
 public:
  IndexedRead(const FusedProgram& program, const FusedSchedule& schedule, int value);

  /// Statements that fill the pack `target` with `count` elements from `first` on, which is a
  /// multiple of that. They take as few loads as the map allows.
  std::string write(KernelSource& kernel, const std::string& target, int count,
                    const std::string& first) const;

 private:
  struct Operand {
    int value;
    DType dtype;
    Tensor constant;  // if it has one element, and so is passed by value
  };
  class Writer;

  DType dtype_;
  std::string checker_;
  std::vector<Operand> operands_;
  IndexMap map_;
};

}  // namespace headrace::cuda
