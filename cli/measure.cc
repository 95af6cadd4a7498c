#include "workbench/measure/measure.h"

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "formats/files/files.h"
#include "workbench/check/check.h"
#include "workbench/prove/prove.h"
#include "workbench/report/progress_line.h"

// The commands that check and time a graph.
namespace headrace::cli {
namespace {

using workbench::ProgressLine;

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
  if (report["ok"]) return 0;
  return report.value("verdict", "") == "untested" ? 3 : 1;
}

void print_inputs(const Json& report) {
  if (!report["inputs"].empty()) fmt::print("{}\n", workbench::inputs_text(report));
}

void print_advice(const Json& report) {
  if (!report["advice"].is_null()) fmt::print("{}\n", report["advice"].get<std::string>());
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
    fmt::print("Passes that may round differently fired: the worst error is {:.2g}.\n",
               report["worst_error"].get<double>());
  fmt::print("{}\n", workbench::compare_headline(report));
  print_advice(report);
}

void print_exercised(const Json& report) {
  const Json& exercised = report["exercised"];
  for (const auto& pass : report["rewrites"].items())
    fmt::print("  {}: {} rewrites\n", pass.key(), pass.value().dump());
  fmt::print("  {} kinds of input, in {} sets of shapes{}\n", exercised["values"].size(),
             exercised["shapes"].size(),
             exercised["compiled_loops"] ? ", on tiles and with loops compiled" : "");
  if (exercised["rewrites_alone"] > 0) {
    fmt::print("  {} different rewrites were also tried by themselves, in {} trials\n",
               exercised["rewrites_alone"].dump(), exercised["trials_alone"].dump());
  }
  if (report["failed_trials"] > 0)
    fmt::print("  in {} of the trials the run failed, with the passes and without\n",
               report["failed_trials"].dump());
  if (report["stopped_early"])
    fmt::print("  a pipeline or a loop had not ended, so only its start was compared\n");
  if (report["rewrites"].empty())
    fmt::print("  no pass rewrote anything, so this shows nothing about them\n");
}

void print_check(const Json& report) {
  const auto text = [&](const char* key) { return report[key].get<std::string>(); };
  if (report["verdict"] == "untested") {
    fmt::print("untested: {}\n", text("reason"));
    return print_exercised(report);
  }
  if (report["ok"]) {
    const std::string how = report["exact"] ? "bit for bit"
                                            : fmt::format("with a worst error of {:.2g}",
                                                          report["worst_error"].get<double>());
    fmt::print("ok: the results match {}, in {} trials\n", how, report["trials"].dump());
    return print_exercised(report);
  }
  fmt::print("The results differ on {}{}: {}\n  pass:    {}\n  rewrite: {}\n", text("inputs"),
             report["alone"] ? ", with the rewrite tried by itself" : "", text("difference"),
             text("pass"), text("rewrite"));
  if (!report.contains("reduced"))
    return fmt::print("Add --reduce FILE.hr for the smallest graph that shows it.\n");
  const Json& reduced = report["reduced"];
  fmt::print("  reduced: {}, of {} nodes with their inputs", reduced["file"].get<std::string>(),
             reduced["nodes"].dump());
  for (const std::string init : reduced["inits"]) fmt::print("; it needs --init {}", init);
  fmt::print("\n");
}

void print_proofs(const Json& report) {
  for (const Json& rule : report["rules"]) {
    const auto text = [&](const char* key) { return rule[key].get<std::string>(); };
    fmt::print("{}: {}\n", text("rule"), text("verdict"));
    if (!text("reason").empty()) fmt::print("  {}\n", text("reason"));
    if (!rule["counterexample"].is_null()) {
      fmt::print("\n{}\n", text("counterexample"));
      continue;
    }
    std::map<std::string, std::vector<std::string>> dtypes;
    for (const auto& entry : rule["methods"].items()) dtypes[entry.value()].push_back(entry.key());
    for (const auto& [method, names] : dtypes) {
      const std::string how = method != "tested"
                                  ? "proved by " + method
                                  : fmt::format("tested, in {} trials on {} instances",
                                                rule["trials"].dump(), rule["instances"].dump());
      fmt::print("  {}: {}\n", how, fmt::join(names, ", "));
    }
  }
}

void print_sweep(const Json& report) {
  print_inputs(report);
  print_table(workbench::sweep_table(report));
  fmt::print("{}\n", workbench::sweep_headline(report));
  print_advice(report);
}

}  // namespace

int compare_command(const Options& options) {
  const workbench::CompareOptions compare{options.session, options.baseline, options.tolerance,
                                          options.ablate,  options.html,     options.stopping};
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

int prove_command(const Options& options) {
  const Json report = [&] {
    const ProgressLine progress;
    return workbench::prove(
        {options.session.passes, options.seconds, options.solver, options.output},
        std::cref(progress));
  }();
  return conclude(report, options, print_proofs);
}

int sweep_command(const Options& options) {
  workbench::SweepOptions sweep{options.session, options.thread_counts};
  if (!options.intra_counts.empty()) sweep.intra_threads = options.intra_counts;
  if (!options.client_counts.empty()) sweep.clients = options.client_counts;
  sweep.html = options.html;
  sweep.stopping = options.stopping;
  Options with_graph = options;
  if (options.graph.empty()) with_graph.graph = "generated:wide";
  return conclude(measure(with_graph, workbench::sweep, sweep), options, print_sweep);
}

}  // namespace headrace::cli
