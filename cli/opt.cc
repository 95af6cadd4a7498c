#include <optional>
#include <set>

#include <unistd.h>

#include <headrace/formats.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/model.h"
#include "cli/opt_folder.h"
#include "cli/output.h"
#include "core/fail.h"
#include "executor/thread_pool.h"
#include "formats/hr/hr_summary.h"
#include "formats/saved_model/export/target_folder.h"
#include "workbench/report/explain.h"
#include "workbench/report/pass_summary.h"

namespace headrace::cli {
namespace {

Module optimize_file(const Module& source, const Request& request, const PassHooks& hooks,
                     PassReport& report) {
  const Options& options = request.options;
  Signature signature{{}, options.fetches, options.targets};
  for (const std::string& feed : options.feeds) signature.feeds.push_back(feed_name(feed));
  for (const std::string& input : request.inner_inputs) {
    const auto is_input = [&](const std::string& feed) {
      return source.graph.locate(feed) == source.graph.locate(input);
    };
    if (std::ranges::none_of(signature.feeds, is_input)) signature.feeds.push_back(input);
  }
  std::vector<std::string> init_feeds(options.init_feeds.size());
  std::ranges::transform(options.init_feeds, init_feeds.begin(), feed_name);
  signature = workbench::with_init_runs(signature, options.inits, init_feeds);
  try {
    return optimize_with(hooks, source, signature, options.session.passes, &report,
                         options.session.device);
  } catch (...) {
    rethrow_in(options.graph);
  }
}

std::map<std::string, std::string> names_in_signature(const SavedModel& model,
                                                      const Options& options) {
  if (options.signature.empty() && !model.has_default_signature()) return {};
  const SignatureDef& signature = model.signature(options.signature);
  std::map<std::string, std::string> names;
  std::set<std::string> taken;  // an output may have the name of an input
  for (const auto* entries : {&signature.inputs, &signature.outputs}) {
    for (const SignatureDef::Entry& entry : *entries) {
      const auto [name, port] = model.module.graph.locate(entry.tensor);
      const Node& node = model.module.graph.node(name);
      if (port < std::ssize(node.outputs) && taken.insert(entry.name).second)
        names.emplace(node.output(port).name(), entry.name);
    }
  }
  return names;
}

/// A file or a pipe gets the exact text.
void print_module(const Module& module) {
  const auto summary = isatty(STDOUT_FILENO) != 0 ? summarize_module(module) : std::nullopt;
  if (!summary) return fmt::print("{}", serialize_module(module, GraphFormat::kHr));
  fmt::print("{}# Constants are cut short on a terminal. -o FILE.hr writes them whole.\n",
             *summary);
}

void print_summary(const Json& summary, const Options& options) {
  for (const Json& event : summary.value("explanation", Json::array())) {
    fmt::print("{} {}: {}\n", event["pass"].get<std::string>(),
               event["fired"] ? "fired" : "declined", event["text"].get<std::string>());
  }
  if (options.explain) fmt::print("\n");
  workbench::Table table = {{"pass", "runs", "rewrites", "time"}};
  for (const Json& pass : summary["passes"]) {
    table.push_back({pass["name"], pass["runs"].dump(), pass["rewrites"].dump(),
                     workbench::duration_text(pass["seconds"])});
  }
  if (table.size() > 1) print_table(table);
  fmt::print("{} nodes -> {} nodes{}\n", summary["nodes_before"].dump(),
             summary["nodes_after"].dump(),
             options.output.empty() ? "" : ", written to " + options.output);
}

}  // namespace

int opt_command(const Options& options) {
  resolve_thread_counts(options.session.inter_op_threads,
                        options.session.intra_op_threads);  // unused, but still checked
  SavedModel model = load_model(options);
  const int nodes_before = workbench::count_all_nodes(model.module);
  std::optional<FolderOutput> folder;
  if (!options.output.empty() && names_folder(options.output)) folder.emplace(model, options);
  const bool is_watched = options.print_changes || options.explain;
  workbench::Explanation explanation;
  PassReport report;
  Module result =
      optimize_file(model.module, folder ? folder->request() : Request(model, options),
                    is_watched ? explanation.hooks(options.print_changes) : PassHooks(), report);
  warn_if_unsettled(report);
  if (options.output.empty() && !options.json && !is_watched) {
    print_module(result);
    return 0;
  }
  result.interface.aliases = names_in_signature(model, options);
  if (folder) {
    folder->save(result);
  } else if (!options.output.empty()) {
    save_module(result, options.output);
  }

  Json summary = workbench::pass_summary(nodes_before, result, report);
  if (options.print_changes) summary["changes"] = explanation.diffs();
  if (options.explain) summary["explanation"] = explanation.events();
  if (options.print_changes && !options.json) fmt::print("{}", explanation.changes_text());
  options.json ? print_json(summary) : print_summary(summary, options);
  return 0;
}

}  // namespace headrace::cli
