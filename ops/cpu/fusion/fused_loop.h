#pragma once

#include <atomic>

#include "ops/cpu/fusion/native_loop.h"
#include "ops/cpu/fusion/tile_code.h"

namespace headrace::cpu {

/// A loop body that runs on tiles until it is worth compiling. All regions with the same body share
/// one. Thread-safe.
class FusedLoop {
 public:
  /// `is_scalar` says of each operand whether it is one value for a whole row.
  static std::shared_ptr<FusedLoop> find(const LoopBody& body, const std::vector<bool>& is_scalar);

  FusedLoop(LoopBody body, std::vector<bool> is_scalar);

  /// Of one element, on one core.
  double ns_per_element() const {
    return function_.load(std::memory_order_relaxed) ? native_ns_ : tile_ns_;
  }

  /// Announces work on this many elements, and compiles first if it is time to.
  void expect(std::int64_t elements) {
    if (!is_settled_.load(std::memory_order_relaxed)) consider_compiling(elements);
  }

  /// As NativeLoop::Function, for any sizes. The last result may be an operand if `is_in_place`.
  /// Changes `data`.
  bool run(std::byte** data, const NativeLoop::Steps* steps, std::int64_t rows, std::int64_t cols,
           bool is_in_place) const;

 private:
  void consider_compiling(std::int64_t elements);

  LoopBody body_;
  std::vector<bool> is_scalar_;
  TileCode tiles_;
  std::vector<std::int64_t> element_sizes_;  // of operands and results; 0 for a scalar
  double tile_ns_ = 0;
  double native_ns_ = 0;
  double compile_ns_ = 0;
  std::atomic<double> lost_ns_ = 0;
  std::atomic<bool> is_settled_ = false;  // compiled, or found not to compile
  std::unique_ptr<NativeLoop> native_;
  std::atomic<NativeLoop::Function> function_ = nullptr;
};

}  // namespace headrace::cpu
