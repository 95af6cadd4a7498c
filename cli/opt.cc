#include <headrace/formats.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "core/fail.h"

namespace headrace::cli {
namespace {

int node_count(const Module& module) {
  int count = module.graph.size();
  for (const auto& entry : module.functions) count += entry.second.body.size();
  return count;
}

Module optimize_file(const Module& source, const Options& options, PassReport& report) {
  Signature signature{{}, options.fetches, options.targets};
  for (const std::string& feed : options.feeds) signature.feeds.push_back(feed_name(feed));
  for (const std::string& feed : options.init_feeds) {
    if (std::ranges::count(signature.feeds, feed_name(feed)) == 0)
      signature.feeds.push_back(feed_name(feed));
  }
  if (!signature.fetches.empty() || !signature.targets.empty()) {
    signature.targets.insert(signature.targets.end(), options.inits.begin(), options.inits.end());
  }
  try {
    return optimize(source, signature, options.session.passes, &report);
  } catch (...) {
    rethrow_in(options.graph);
  }
}

}  // namespace

void opt_command(const Options& options) {
  const Module source = load_module(options.graph);
  PassReport report;
  const Module result = optimize_file(source, options, report);
  warn_if_unsettled(report);
  if (options.output.empty() && !options.json)
    return fmt::print("{}", serialize_module(result, GraphFormat::kHr));
  if (!options.output.empty()) save_module(result, options.output);

  if (options.json) {
    Json passes = Json::array();
    for (const auto& [name, runs, rewrites, seconds] : report.passes) {
      passes.push_back(
          {{"name", name}, {"runs", runs}, {"rewrites", rewrites}, {"seconds", seconds}});
    }
    return print_json({{"nodes_before", node_count(source)},
                       {"nodes_after", node_count(result)},
                       {"passes", passes}});
  }
  if (!report.passes.empty())
    fmt::print("{:<24}{:>6}{:>10}{:>10}\n", "pass", "runs", "rewrites", "ms");
  for (const auto& [name, runs, rewrites, seconds] : report.passes) {
    fmt::print("{:<24}{:>6}{:>10}{:>10.2f}\n", name, runs, rewrites, 1000 * seconds);
  }
  fmt::print("{} nodes -> {} nodes, written to {}\n", node_count(source), node_count(result),
             options.output);
}

}  // namespace headrace::cli
