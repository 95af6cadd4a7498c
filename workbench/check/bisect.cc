#include <numeric>

#include "core/fail.h"
#include "workbench/check/blame.h"

namespace headrace::workbench {

PassEvent find_culprit(const Subject& subject, const Trial& trial, const CheckOptions& options,
                       const Progress& progress) {
  const Behavior wanted = observe_baseline(subject, options);
  Judge judge(subject);
  const Trial::Result full = trial.run(subject, wanted, options, judge);
  const auto differs = [&](int limit) {
    progress(1);
    return !Trial{trial.is_exact, trial.is_ordinary, limit}
                .run(subject, wanted, options, judge)
                .comparison.difference.empty();
  };
  if (full.rewrites.empty() || differs(0)) {
    reject(
        "the results differ even with no rewrite, so the graph has a race or the baseline is at "
        "fault: {}",
        full.comparison.difference);
  }
  const auto first_bad = [&](const auto& limits) {
    return std::ranges::partition_point(limits.begin(), limits.end() - 1,
                                        [&](int limit) { return !differs(limit); });
  };
  // Whole passes first: a right pass may be wrong between two of its own rewrites.
  const int count = static_cast<int>(full.rewrites.size());
  std::vector<int> pass_ends;
  for (int i = 1; i <= count; ++i) {
    if (i == count || full.rewrites[i].pass != full.rewrites[i - 1].pass) pass_ends.push_back(i);
  }
  const auto end = first_bad(pass_ends);
  std::vector<int> within(*end - (end == pass_ends.begin() ? 0 : end[-1]));
  std::iota(within.begin(), within.end(), *end - std::ssize(within) + 1);
  return full.rewrites[*first_bad(within) - 1];
}

}  // namespace headrace::workbench
