#include "workbench/report/pass_summary.h"

#include "workbench/report/explain.h"

namespace headrace::workbench {

Signature with_init_runs(Signature run, const std::vector<std::string>& inits,
                         const std::vector<std::string>& init_feeds) {
  for (const std::string& feed : init_feeds) {
    if (std::ranges::count(run.feeds, feed) == 0) run.feeds.push_back(feed);
  }
  // A signature that asks for nothing keeps everything.
  if (!run.fetches.empty() || !run.targets.empty())
    run.targets.insert(run.targets.end(), inits.begin(), inits.end());
  return run;
}

int count_all_nodes(const Module& module) {
  int count = module.graph.size();
  for (const auto& entry : module.functions) count += entry.second.body.size();
  return count;
}

Json pass_summary(int nodes_before, const Module& after, const PassReport& report) {
  Json passes = Json::array();
  for (const auto& [name, runs, rewrites, seconds] : report.passes)
    passes.push_back(
        {{"name", name}, {"runs", runs}, {"rewrites", rewrites}, {"seconds", seconds}});
  return {
      {"nodes_before", nodes_before}, {"nodes_after", count_all_nodes(after)}, {"passes", passes}};
}

Json explain_passes(const Subject& subject, const SessionOptions& options, bool wants_changes) {
  const Signature signature =
      with_init_runs(subject.signature(), subject.inits, names_of(subject.init_feeds));
  Explanation explanation;
  PassReport report;
  const Module result = optimize_with(explanation.hooks(wants_changes), subject.module, signature,
                                      options.passes, &report, options.device);
  Json summary = pass_summary(count_all_nodes(subject.module), result, report);
  if (wants_changes) summary["changes"] = explanation.diffs();
  summary["explanation"] = explanation.events();
  return summary;
}

}  // namespace headrace::workbench
