#include "workbench/measure/measure.h"

#include <fmt/format.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "formats/files/files.h"
#include "workbench/check/check.h"

// The commands that check and time a graph.
namespace headrace::cli {
namespace {

/// A line on a terminal's standard error, which is wiped when the work is over.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (is_shown_) print_diagnostic("\r\033[K");
  }

  void operator()(double fraction) const {
    constexpr int kWidth = 30;
    if (!is_shown_) return;
    print_diagnostic(fmt::format("\r[{:<{}}] {:3.0f}%",
                                 std::string(std::lround(kWidth * fraction), '#'), kWidth,
                                 100 * fraction));
  }

 private:
  bool is_shown_ = isatty(STDERR_FILENO) != 0;
};

template <class Command, class CommandOptions>
Json measure(const Options& options, const Command& command,
             const CommandOptions& command_options) {
  workbench::Subject subject = load_subject(options);
  subject.patience.seconds = options.timeout;
  const ProgressLine progress;
  return with_file(options.graph, [&] {
    return command(std::move(subject), command_options, std::cref(progress));
  });
}

int conclude(const Json& report, const Options& options, void (*print)(const Json&)) {
  options.json ? print_json(report) : print(report);
  return report["ok"] ? 0 : 1;
}

void print_inputs(const Json& report) {
  if (!report["inputs"].empty()) fmt::print("{}\n", workbench::inputs_text(report));
}

void print_comparison(const Json& report) {
  if (!report["ok"]) {
    return fmt::print(
        "The results differ, so nothing was timed: {}\n`headrace check` finds the rewrite.\n",
        report["difference"].get<std::string>());
  }
  print_inputs(report);
  print_table(workbench::compare_table(report));
  if (report.contains("ablation")) print_table(workbench::ablation_table(report));
  if (!report["exact"])
    fmt::print("Not exact: the worst error is {:.2g}.\n", report["worst_error"].get<double>());
  fmt::print("{}\n", workbench::compare_headline(report));
}

void print_check(const Json& report) {
  const auto text = [&](const char* key) { return report[key].get<std::string>(); };
  if (report["ok"]) {
    const std::string how = report["exact"] ? "bit for bit"
                                            : fmt::format("with a worst error of {:.2g}",
                                                          report["worst_error"].get<double>());
    fmt::print("ok: the results match {}, in {} trials\n", how, report["trials"].dump());
    for (const auto& pass : report["rewrites"].items())
      fmt::print("  {}: {} rewrites\n", pass.key(), pass.value().dump());
    if (report["failed_trials"] > 0)
      fmt::print("  in {} of the trials the run failed, with the passes and without\n",
                 report["failed_trials"].dump());
    if (report["stopped_early"])
      fmt::print("  a pipeline or a loop had not ended, so only its start was compared\n");
    if (report["rewrites"].empty())
      fmt::print("  but no pass rewrote anything, so this shows nothing about them\n");
    return;
  }
  fmt::print("The results differ on {}: {}\n  pass:    {}\n  rewrite: {}\n", text("inputs"),
             text("difference"), text("pass"), text("rewrite"));
  if (!report.contains("reduced"))
    return fmt::print("Add --reduce FILE.hr for the smallest graph that shows it.\n");
  const Json& reduced = report["reduced"];
  fmt::print("  reduced: {}, of {} nodes with their inputs", reduced["file"].get<std::string>(),
             reduced["nodes"].dump());
  for (const std::string init : reduced["inits"]) fmt::print("; it needs --init {}", init);
  fmt::print("\n");
}

void print_sweep(const Json& report) {
  print_inputs(report);
  print_table(workbench::sweep_table(report));
  fmt::print("{}\n", workbench::sweep_headline(report));
}

}  // namespace

int compare_command(const Options& options) {
  const workbench::CompareOptions compare{options.session, options.baseline, options.tolerance,
                                          options.ablate, options.html};
  return conclude(measure(options, workbench::compare, compare), options, print_comparison);
}

int check_command(const Options& options) {
  const workbench::CheckOptions check{options.session, options.baseline, options.tolerance,
                                      options.output};
  if (options.graph.empty() == (options.random == 0))
    reject("check needs either a GRAPH or --random N");
  if (options.random == 0)
    return conclude(measure(options, workbench::check, check), options, print_check);
  const Json report = [&] {
    const ProgressLine progress;
    return workbench::check_random(options.random, check, std::cref(progress));
  }();
  return conclude(report, options, print_check);
}

int sweep_command(const Options& options) {
  workbench::SweepOptions sweep{options.session, options.thread_counts};
  if (!options.intra_counts.empty()) sweep.intra_threads = options.intra_counts;
  if (!options.client_counts.empty()) sweep.clients = options.client_counts;
  sweep.html = options.html;
  Options with_graph = options;
  if (options.graph.empty()) with_graph.graph = "generated:wide";
  return conclude(measure(with_graph, workbench::sweep, sweep), options, print_sweep);
}

}  // namespace headrace::cli
