#pragma once

#include <optional>
#include <vector>

#include <headrace/tensor.h>

namespace headrace::workbench {

/// What other runs of the baseline have shown of one of its results.
class ElementNoise {
 public:
  void add_jittered(const Tensor& wanted, const Tensor& sample);
  void add_flushed(const Tensor& wanted, const Tensor& sample);
  void add_wide(const Tensor& wanted, const Tensor& wide);

  struct Terms {
    double flat_allowance = 0;
    double rounding = 0;
    bool are_inputs_moderate = false;  // so that not even float64 overflows on the way
    bool lacks_wide = false;           // for good
  };
  /// The first element of `got` that is too far off. It is 0 where the types differ.
  std::optional<std::int64_t> first_outlier(const Tensor& wanted, const Tensor& got,
                                            const Terms& terms) const;

 private:
  bool explains(std::size_t index, double wanted, double got, DType dtype,
                const Terms& terms) const;

  std::vector<double> noise_;  // by element; for integers and their like, 1 if it ever changed
  std::vector<double> wide_;
  std::vector<bool> was_finite_;  // in some run
  std::vector<bool> hangs_on_underflow_;
  bool changes_shape_ = false;
};

}  // namespace headrace::workbench
