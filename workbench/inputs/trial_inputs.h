#pragma once

#include "workbench/inputs/seeded_inputs.h"
#include "workbench/inputs/trial_shapes.h"
#include "workbench/inputs/value_kinds.h"

namespace headrace::workbench {

/// The feeds of one trial.
struct Inputs {
  std::string label;
  Feeds feeds;
  bool is_ordinary = false;
  bool is_for_exact_passes =
      false;  // with NaN, infinities or extremes, which another rounding may move
  bool has_other_shapes = false;  // which the graph need not accept
};

/// What `check` feeds a subject, starting with its own feeds. The kinds take turns, so that a check
/// that runs out of time has seen some of each.
class TrialInputs {
 public:
  /// `given` are the feeds that the user chose. `runs` tells whether the graph accepts some feeds.
  TrialInputs(const Subject& subject, Feeds given, std::function<bool(const Feeds&)> runs);

  std::size_t count() const { return plans_.size(); }
  Inputs make(std::size_t number);

 private:
  void plan(const Subject& subject);
  const Domain& domain_of(const std::string& name);
  Domain probe_domain(const std::string& name);
  bool is_kept(const std::string& name) const;
  Tensor finite_values(const std::string& name, const Shape& shape, const FloatKind& kind);
  Inputs of_kind(const FloatKind* kind);
  Inputs of_shapes(const ShapeChoice& choice);
  Inputs of_special_values(const char* label, Values values);

  Feeds own_;
  Feeds given_;
  std::function<bool(const Feeds&)> runs_;
  Landmarks landmarks_;
  std::map<std::string, Domain> domains_;
  std::vector<std::function<Inputs()>> plans_;
  std::mt19937 engine_{2};
  int turn_ = 0;
};

}  // namespace headrace::workbench
