#pragma once

#include "ops/fusion/fused_program.h"

namespace headrace {

/// What a fused loop does for one element. It says nothing of sizes or of constants' values, so one
/// compiled form serves them all.
struct LoopBody {
  struct Step {
    DType dtype;
    std::vector<int> operands = {};  // earlier steps
    std::string op = {};             // empty for a cast
    IntegerRule rule = IntegerRule::kAny;
  };

  /// The dtype that a step computes on.
  DType operand_dtype(const Step& step) const { return steps[step.operands.back()].dtype; }
  /// The same for bodies that are the same.
  std::string key() const;

  int operand_count = 0;  // the first steps only load these
  std::vector<Step> steps;
  std::vector<int> results;  // in ascending order
};

/// A program for inputs of certain shapes, as a list of loops. A value is given memory only if it
/// is an output, a reduction's result, or much smaller than the loop that reads it. Any other is
/// computed in each loop that needs it.
///
/// Where all reductions are over the same short rows, the loops instead take turns on a few rows at
/// a time, and hand values on through memory for just those rows.
struct FusedSchedule {
  struct Nest {
    Shape shape;  // that the loop runs over
    LoopBody body;
    std::vector<int> reads;   // the program's values, one for each operand
    std::vector<int> writes;  // and for each result
    /// If this is a kReduce instruction, then it is what the nest gives. It reduces the body's
    /// result, which is never stored, or its operand in memory if the body is empty.
    int reduction = -1;
    /// Of `reads`, those that the next rows will need first. The body need not use them: a loop
    /// that writes these rows can meanwhile ask for those.
    std::vector<int> reads_ahead;
    bool is_by_rows = false;  // such nests come last
  };

  struct Target {
    std::int64_t longest_row;
    /// Whether a nest costs next to nothing, and can leave whole rows in a cache for a later one.
    /// Where it is a launch, only costly values and those with one element to a row are stored.
    bool has_cheap_nests;
  };

  /// Nothing where fused code does not apply: shapes that do not fit, or an empty value.
  static std::optional<FusedSchedule> make(const FusedProgram& program,
                                           std::span<const Shape> inputs, Target target);

  /// The strides with which a loop over `shape` reads a value, broadcasting it.
  Dims strides_in(const Shape& shape, int value) const {
    return views[value].broadcast_strides(shape.rank());
  }

  std::vector<View> views;        // by value
  std::vector<Tensor> constants;  // by value, for kConstant and kCount
  std::vector<Nest> nests;
  std::int64_t rows = 0;
  std::int64_t row_length = 0;
};

}  // namespace headrace
