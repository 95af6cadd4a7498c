#pragma once

#include "workbench/inputs/trial_inputs.h"
#include "workbench/judge/judge.h"

namespace headrace::workbench {

struct CheckOptions {
  SessionOptions session;
  std::string baseline = "none";
  double tolerance = kDefaultTolerance;  // see Leeway
  std::string reduce;  // where to write the smallest graph that shows a difference
};

/// One way of putting the passes to the test.
struct Trial {
  bool is_exact;  // if so, the passes that are not exact are held back, and bits must match
  bool is_ordinary = true;
  int rewrite_limit = std::numeric_limits<int>::max();

  struct Result {
    Comparison comparison;
    std::vector<PassEvent> rewrites;
  };
  /// In a fresh session, on the subject's own feeds.
  Result run(const Subject& subject, const Behavior& wanted, const CheckOptions& options,
             Judge& judge) const;
};

Behavior observe_baseline(const Subject& subject, const CheckOptions& options);

/// Inputs on which the results differ.
struct Finding {
  Inputs inputs;
  Trial trial;
  std::string difference;
};

/// What trials have exercised.
struct Tally {
  int trials = 0;
  int failed = 0;   // with the passes and without
  int telling = 0;  // that ran, and gave something other than NaN
  bool is_exact = true;
  bool stopped_early = false;
  bool has_forced_compilation = false;
  double worst_error = 0;
  std::vector<std::string> inputs;  // the kinds, each once
  std::vector<std::string> shapes;

  /// For those two lists, which stop growing at a length that can still be read.
  static void add_once(std::vector<std::string>& list, const std::string& item);
};

/// How far an experiment goes. It makes a few trials however long they take.
struct Effort {
  double seconds;
  std::size_t most_trials = SIZE_MAX;
  bool compiles_loops = false;
};

/// Tries one subject with the baseline and with the passes, on many inputs.
class Experiment {
 public:
  /// All placeholders are fed. `on_rewrite` sees the rewrites that are made for those feeds.
  Experiment(Subject subject, CheckOptions options,
             std::function<void(const RewriteSite&)> on_rewrite = {});

  /// Those for the subject's own feeds.
  const std::vector<PassEvent>& rewrites();

  /// `given` are the feeds that the user chose. Stops at the first difference.
  std::optional<Finding> run(const Feeds& given, const Effort& effort, Tally& tally,
                             const Progress& progress);

  /// Has `run` judge even exact passes as inexact ones, and keep the first change of a bit.
  bool only_notes_bits = false;
  std::optional<Finding> first_changed_bit;
  /// The baseline's error on the subject's own feeds.
  std::optional<Error> failure;

 private:
  std::optional<Finding> try_inputs(const Inputs& inputs, bool is_first, Tally& tally);
  PassHooks candidate_hooks(std::function<void(const RewriteSite&)> on_rewrite);
  PassHooks baseline_hooks();

  Subject subject_;
  CheckOptions options_;
  std::vector<PassEvent> rewrites_;
  int sessions_ = 0;
  bool is_inexact_ = false;
  bool is_baseline_inexact_ = false;
  Leeway leeway_;
  std::optional<Behavior> first_;
  Observer baseline_;
  Observer candidate_;
  std::optional<Observer> exact_part_;
  Judge judge_;
};

}  // namespace headrace::workbench
