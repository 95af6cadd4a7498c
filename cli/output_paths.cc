#include "cli/output_paths.h"

#include "cli/inputs.h"
#include "cli/output_folder.h"
#include "formats/files/overwrites.h"

namespace headrace::cli {
namespace {

using Paths = std::vector<std::filesystem::path>;

/// With the results of an earlier run, which `--out` replaces.
Paths output_files(const Options& options) {
  Paths paths = OutputFolder::results_in(options.output);
  for (const std::string& path : {options.output, options.trace, options.html}) {
    if (!path.empty()) paths.emplace_back(path);
  }
  return paths;
}

}  // namespace

void check_output_paths(const std::string& command, const Options& options) {
  check_folder_exists(options.trace);
  check_folder_exists(options.html);
  Paths others(options.plugins.begin(), options.plugins.end());
  for (const auto* feeds : {&options.feeds, &options.init_feeds}) {
    for (const std::string& feed : *feeds) {
      if (feed != feed_name(feed)) others.emplace_back(feed.substr(feed_name(feed).size() + 1));
    }
  }
  for (const std::filesystem::path& output : output_files(options)) {
    const bool rewrites = command == "opt" && rewrites_graph_file(output, options.graph);
    if (!rewrites && !options.graph.empty()) check_spares_input(output, options.graph);
    for (const std::filesystem::path& input : others) check_spares_input(output, input);
  }
}

void check_output_paths(const Module& module, const Options& options) {
  for (const std::string& output : {options.output, options.trace, options.html})
    check_spares_data(output, module);
}

}  // namespace headrace::cli
