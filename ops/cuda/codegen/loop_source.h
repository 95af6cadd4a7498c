#pragma once

#include "ops/cuda/codegen/indexed_read.h"

namespace headrace::cuda {

/// The packs of neighbouring elements that a thread takes in one go. It starts all their loads
/// before it uses any, since each has to wait for hundreds of cycles.
struct Batch {
  int lanes = 1;  // elements in a pack
  int packs = 1;
  // Expressions of `u`, the pack's number.
  std::string index;  // of its first element
  std::string is_inside;
  /// The variables that have been loaded, by value and lanes. A later loop over the same batch, in
  /// the same scope, uses them again.
  std::map<std::pair<int, int>, std::string> loaded = {};
};

/// A loop body over a shape, with where its operands and results are.
struct Loop {
  struct Stream {
    int value;
    Dims strides = {};  // none for a value that is not in memory
    std::int64_t offset = 0;
    Tensor constant = {};
    bool is_in_register = false;  // named `r` and its number
    /// If it has one, the strides go through an array that is never made.
    std::optional<IndexedRead> indexed = {};
  };

  /// A nest's loop. Its results are stored unless it reduces them. `in_registers` is by value.
  static Loop of(const FusedProgram& program, const FusedSchedule& schedule,
                 const FusedSchedule::Nest& nest, const std::vector<bool>& in_registers = {});
  /// One that only reads the elements of a value, and stores them in `copy` if that is one.
  static Loop reading(int value, DType dtype, std::int64_t size, int copy = -1);

  /// How many neighbouring elements can be taken at once: at most 16 bytes of any operand, and a
  /// divisor of `period`. Where only one axis is left, it need not divide that.
  int lanes(std::int64_t period) const;

  /// How many groups of this many elements a batch can have, up to `most`, before registers run
  /// short.
  int affordable_groups(std::int64_t group, std::int64_t most) const;

  /// `use`, if given, says what to do with the first result, in loops over `u` and the lane `l`.
  std::string write(KernelSource& kernel, Batch& batch,
                    const std::function<std::string(const std::string& result)>& use = {}) const;

  LoopBody body;
  Dims dims;
  std::vector<Stream> reads;
  std::vector<Stream> writes;
};

}  // namespace headrace::cuda
