#pragma once

#include <headrace/kernel.h>

#include "ops/cpu/fusion/nest_loop.h"
#include "ops/cpu/gemm/product.h"
#include "ops/cpu/math/reduce.h"

namespace headrace::cpu {

/// A fused program made ready for inputs of certain shapes. Immutable.
class FusedPlan {
 public:
  /// `program` and `product` must outlive the plan.
  FusedPlan(const FusedProgram& program, FusedSchedule schedule, const Product& product);

  /// Sets the outputs, or returns false if an integer operand breaks an op's rule.
  bool run(KernelContext& context) const;

  /// A few rows of the longest that are run by rows stay in the second-level cache.
  static constexpr FusedSchedule::Target kTarget = {1 << 15, true};

 private:
  class Run;

  struct Nest {
    const FusedSchedule::Nest* of;
    std::optional<NestLoop> loop = {};
    std::optional<Reducer> reducer = {};
  };

  /// A value that is no output, and has memory all the same.
  struct Temporary {
    int value;
    std::int64_t offset;
  };

  /// The values that make an epilogue a Finish; -1 where there is none.
  struct FinishValues {
    int bias = -1;
    int addend = -1;
    Rectifier rectifier = Rectifier::kNone;
  };

  std::optional<FinishValues> as_finish(const FusedSchedule::Nest& nest) const;
  void place_temporaries();
  std::int64_t bytes_of(int value) const;

  const FusedProgram& program_;
  const Product& product_;
  FusedSchedule schedule_;
  std::vector<Nest> nests_;
  std::size_t first_by_rows_ = 0;
  std::vector<Temporary> whole_;    // for the whole run
  std::vector<Temporary> by_rows_;  // for a block of rows, on each thread
  std::int64_t whole_bytes_ = 0;
  std::int64_t block_bytes_ = 0;
  std::int64_t block_rows_ = 0;
  bool may_overwrite_input_ = false;
  int product_value_ = -1;
  const Nest* epilogue_ = nullptr;      // whose last result is computed in the product's place
  std::optional<FinishValues> finish_;  // if the product can do all of the epilogue by itself
};

}  // namespace headrace::cpu
