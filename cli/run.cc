#include <headrace/datasets.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/output_folder.h"
#include "core/fail.h"
#include "formats/files/files.h"
#include "formats/files/pending_files.h"
#include "workbench/inputs/seeded_inputs.h"
#include "workbench/measure/profiler.h"

namespace headrace::cli {
namespace {

constexpr std::int64_t kShownElements = 100;

std::unique_ptr<OutputFolder> folder_for(const Options& options) {
  return options.output.empty() ? nullptr : std::make_unique<OutputFolder>(options.output);
}

Json tensor_json(const Tensor& tensor, const Options& options) {
  Json json = type_json(Type::of(tensor));
  if (options.output.empty()) json["values"] = values_json(tensor);
  return json;
}

Json report_elements(const Tensor& dataset, const Options& options) {
  const std::unique_ptr<OutputFolder> folder = folder_for(options);
  DatasetIterator iterator(dataset);
  Json elements = Json::array();
  std::vector<Tensor> element;
  for (std::int64_t index = 0;
       index != options.take && iterator.next(element, DeferredSignals::has_one); ++index) {
    if (options.profile && !folder) continue;  // the table is what was asked for
    Json components = Json::array();
    std::string line;
    for (std::size_t i = 0; i < element.size(); ++i) {
      if (folder) folder->add_component(index, i, element[i]);
      if (options.json) components.push_back(tensor_json(element[i], options));
      line += (i == 0 ? "" : ", ") + to_string(element[i], kShownElements);
    }
    if (options.json) {
      elements.push_back(components);
    } else {
      fmt::print("{}\n", line);
    }
  }
  if (folder) folder->publish();
  return {{"elements", elements}};
}

Json report_outputs(const std::vector<std::string>& names, const std::vector<Tensor>& results,
                    const Options& options) {
  if (options.take >= 0) reject("--take needs a dataset as the only output");
  const std::unique_ptr<OutputFolder> folder = folder_for(options);
  for (std::size_t i = 0; folder && i < results.size(); ++i) folder->add_output(i, results[i]);
  if (folder) folder->publish();
  Json outputs = Json::array();
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (options.json) {
      outputs.emplace_back(Json{{"name", names[i]}}).update(tensor_json(results[i], options));
    } else {
      fmt::print("{} = {}\n", names[i], to_string(results[i], kShownElements));
    }
  }
  return {{"outputs", outputs}};
}

Json report_results(const std::vector<std::string>& names, const std::vector<Tensor>& results,
                    const Options& options) {
  return workbench::is_dataset(results) ? report_elements(results[0], options)
                                        : report_outputs(names, results, options);
}

void print_node_times(const Json& profile) {
  fmt::print("\n");
  print_table(workbench::profile_table("op", profile["by_op"]));
  if (profile["by_layer"].size() > 1)
    print_table(workbench::profile_table("layer", profile["by_layer"]));
  print_table(workbench::profile_table("source node", profile["by_node"]));
  fmt::print("{}\n", workbench::profile_headline(profile));
}

void print_stages(const Json& stages) {
  const workbench::Table table = workbench::stage_table(stages);
  print_table(table);
  fmt::print("The bottleneck is '{}' ({}).\n", table[1][0], table[1][1]);
}

/// Says which inputs were made up, since the results depend on them.
void seed_missing_feeds(workbench::Subject& subject) {
  const workbench::Feeds given = subject.feeds;
  workbench::feed_placeholders(subject);
  for (const auto& [name, value] : subject.feeds) {
    if (given.contains(name)) continue;
    print_diagnostic(fmt::format("headrace: '{}' is not fed, so it gets seeded values: {}\n", name,
                                 to_string(Type::of(value))));
  }
}

void run_traced(workbench::Subject& subject, const std::vector<std::string>& labels,
                const Options& options) {
  seed_missing_feeds(subject);
  workbench::Profiler profiler(subject, options.session);
  warn_if_unsettled(profiler.instance().callable().pass_report());
  const std::vector<Tensor> results = profiler.run();
  if (!options.trace.empty()) write_files({{options.trace, json_text(profiler.chrome_trace())}});
  Json report = report_results(labels, results, options);
  if (options.profile) report["profile"] = profiler.profile();
  if (options.json) return print_json(report);
  if (!options.profile) return;
  if (!workbench::is_dataset(results)) print_node_times(report["profile"]);
  if (!report["profile"]["by_stage"].empty()) print_stages(report["profile"]["by_stage"]);
}

void run_subject(workbench::Subject& subject, std::vector<std::string> labels,
                 const Options& options) {
  subject.apply_defaults();
  if (labels.empty()) labels = subject.fetches;
  if (options.profile || !options.trace.empty()) return run_traced(subject, labels, options);
  const workbench::Instance instance(subject, options.session);
  warn_if_unsettled(instance.callable().pass_report());
  const Json report = report_results(labels, instance.run(), options);
  if (options.json) print_json(report);
}

}  // namespace

int run_command(const Options& options) {
  std::vector<std::string> labels;
  workbench::Subject subject = load_subject(options, &labels);
  subject.patience.seconds = std::numeric_limits<double>::infinity();
  with_file(options.graph, [&] { run_subject(subject, labels, options); });
  return 0;
}

}  // namespace headrace::cli
