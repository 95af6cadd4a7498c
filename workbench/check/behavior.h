#pragma once

#include <optional>

#include "workbench/subject.h"

namespace headrace::workbench {

/// All that can be seen of a subject from a fresh session: each run's outputs or a pipeline's
/// elements, errors included, and then the variables.
struct Behavior {
  struct Step {
    std::string label;  // "run 0", "element 3", "variables"
    std::vector<std::pair<std::string, Tensor>> values = {};
    std::optional<Error> error = {};
  };

  /// Whether the first run, or the first element, failed.
  bool fails() const { return steps.front().error.has_value(); }
  void throw_if_it_fails() const;

  std::vector<Step> steps;
  bool is_partial = false;     // a pipeline had not ended when we stopped
  bool was_cut_short = false;  // we stopped for lack of time
  bool hangs = false;          // already in the first step, which then fails
};

/// Throws only if the subject cannot be prepared or initialized, or if the user interrupts.
Behavior observe(const Subject& subject, const SessionOptions& options,
                 const PassHooks& hooks = {});

struct Comparison {
  std::string difference;  // the first; empty if there is none
  /// The largest error, relative to the largest magnitude in its tensor.
  double worst_error = 0;
};

/// The error to allow once this inexact pass has made a rewrite, where the user allows `tolerance`.
double tolerance_for(const Pass& pass, double tolerance);

/// Throws unless it is a number, and not negative.
void check_tolerance(double tolerance);

/// For a value, by its label in a step: errors are relative to this, if it is more than the
/// value's own largest magnitude.
using Scales = std::map<std::string, double>;

/// How a fetch or a variable is labelled in a step.
std::string value_label(const std::string& name);

/// Of the finite elements, or 0. For real and complex floats.
double largest_magnitude(const Tensor& tensor);

/// With a tolerance of 0, floats must have the same bits, except that any NaN equals any other.
Comparison compare_behaviors(const Behavior& wanted, const Behavior& got, double tolerance,
                             const Scales& scales = {});

}  // namespace headrace::workbench
