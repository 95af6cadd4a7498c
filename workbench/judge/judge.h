#pragma once

#include <memory>

#include "workbench/check/behavior.h"

namespace headrace::workbench {

inline constexpr double kDefaultTolerance = 1e-4;

/// Throws unless it is a number, and not negative.
void check_tolerance(double tolerance);

/// What inexact passes are allowed beyond the noise of float arithmetic.
struct Leeway {
  /// Takes note of a pass that has made a rewrite.
  void allow_for(const Pass& pass);

  /// A share of a tensor's largest value. Above the default, errors within it pass too. Below it,
  /// errors on ordinary inputs must be within it too.
  double tolerance = kDefaultTolerance;
  double rounding = 0;  // where a pass rounds more coarsely than its dtype does
  bool are_inputs_ordinary = true;
};

struct Comparison {
  std::string difference;  // the first; empty if there is none
  /// The largest error, relative to the largest magnitude in its tensor.
  double worst_error = 0;
};

/// Tells whether results differ from the baseline's by no more than rounding explains. Each element
/// is held to its own noise: how far it moves when the baseline's values are moved by a few
/// roundings, or computed in float64. Those runs are made only as they are needed.
class Judge {
 public:
  explicit Judge(Subject subject);
  Judge(const Judge&) = delete;
  Judge& operator=(const Judge&) = delete;
  ~Judge();

  Comparison compare(const Feeds& feeds, const Behavior& wanted, const Behavior& got,
                     const Leeway& leeway);

 private:
  struct Evidence;

  bool gather_evidence(const Behavior& wanted, const Leeway& leeway);
  std::string first_offence(const Behavior& wanted, const Behavior& got,
                            const Leeway& leeway) const;

  Subject subject_;
  std::unique_ptr<Evidence> evidence_;  // for `subject_.feeds`
  std::unique_ptr<Observer> jittered_;
  std::unique_ptr<Observer> wide_;
};

}  // namespace headrace::workbench
