#pragma once

#include <optional>

#include <headrace/dtype_sets.h>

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
  bool is_partial = false;      // a pipeline had not ended when we stopped
  bool was_cut_short = false;   // we stopped for lack of time
  bool has_open_state = false;  // we stopped at a run that failed
  bool hangs = false;           // already in the first step, which then fails
};

/// Runs one subject on any feeds. It keeps its session if a run can leave nothing behind.
class Observer {
 public:
  Observer(Subject subject, SessionOptions options, PassHooks hooks = {});
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;

  /// Throws only if the subject cannot be prepared or initialized, or if the user interrupts.
  /// `seconds`, if given, shortens its patience.
  Behavior observe(const Feeds& feeds, std::optional<double> seconds = {});

  /// Whether the last observation used a session that the next can use too.
  bool is_repeatable() const { return is_repeatable_; }

  std::function<void()> on_new_session;

 private:
  void start_session();

  Subject subject_;
  SessionOptions options_;
  Instruments instruments_;
  std::optional<Instance> instance_;
  Patience patience_;  // for one run
  bool is_repeatable_ = false;
};

/// The same once, on the subject's own feeds.
Behavior observe(const Subject& subject, const SessionOptions& options,
                 const PassHooks& hooks = {});

/// Empty if all bits are the same, except that any NaN equals any other. Else the first difference.
std::string difference_in_bits(const Behavior& wanted, const Behavior& got);

/// Empty if both steps succeed with as many values, or fail alike.
std::string difference_in_outcome(const Behavior::Step& wanted, const Behavior::Step& got);

/// "has 3 at index 7, not 4", or "is float32[2], not float32[3]".
std::string describe_difference(const Tensor& wanted, const Tensor& got, std::int64_t index);

/// Any NaN equals any other. It is 0 where the types differ.
std::optional<std::int64_t> first_other_element(const Tensor& wanted, const Tensor& got);

/// Whether the element has the same bits in both tensors, which have one type.
bool is_same_element(const Tensor& a, const Tensor& b, std::int64_t index);

inline bool is_floating(DType dtype) { return contains(kFloats | kHalves | kComplexes, dtype); }

}  // namespace headrace::workbench
