#pragma once

#include "ops/cpu/fusion/fused_loop.h"
#include "ops/cpu/gemm/product.h"

namespace headrace::cpu {

/// A nest's loop, with the way in which it walks over each operand.
class NestLoop {
 public:
  /// `rows_ahead` is how far on the nest's `reads_ahead` are asked for. `is_in_place` says that
  /// it will always run so.
  NestLoop(const FusedSchedule& schedule, const FusedSchedule::Nest& nest, std::int64_t rows_ahead,
           bool is_in_place = false);

  double ns_per_element() const { return loop_->ns_per_element(); }
  /// Announces work on the whole shape, in runs of this many elements.
  void expect(std::int64_t run_length) const;
  /// Whether a result can overwrite an operand at no cost in speed.
  bool suits_in_place() const {
    return is_gathered_ || dims_.size() == 1 || dims_.back() % kNativeWidth == 0;
  }

  /// Work is best cut at multiples of this: whole rows, or else whole vectors.
  std::int64_t grain() const;

  /// Computes elements `begin` to `end`, in row-major order, on this thread. `values` has the
  /// address of element 0 of each of the program's values. Returns false if an integer operand
  /// breaks an op's rule.
  bool run(std::byte* const* values, std::int64_t begin, std::int64_t end,
           bool is_in_place = false) const;
  /// The same in place, for a tile whose rows are those of the last axis.
  bool run_in_place(std::byte* const* values, const OutputTile& tile) const;

 private:
  /// An operand or a result.
  struct Stream {
    int value;
    DType dtype;
    std::int64_t size;        // of an element
    bool is_copied = false;   // where rows are gathered: neither contiguous nor a scalar
    std::int64_t period = 0;  // if it is copied once, because it repeats
  };

  bool run_rows(std::byte* const* values, std::int64_t begin, std::int64_t end,
                bool is_in_place) const;
  bool run_gathered(std::byte* const* values, std::int64_t begin, std::int64_t end,
                    bool is_in_place) const;

  std::vector<Stream> streams_;
  std::int64_t total_;
  Dims dims_;
  std::vector<Dims> strides_;             // by stream, in elements
  std::vector<NativeLoop::Steps> steps_;  // by stream
  bool is_gathered_;  // rows are too short or too scattered to be read where they lie
  std::shared_ptr<FusedLoop> loop_;
};

}  // namespace headrace::cpu
