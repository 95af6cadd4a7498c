#include <headrace/datasets.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/output_folder.h"
#include "core/fail.h"
#include "formats/files/files.h"
#include "formats/files/pending_files.h"
#include "workbench/measure/profile.h"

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

void print_profile(const std::string& heading, const Json& rows) {
  constexpr std::size_t kShownRows = 20;
  workbench::Table table = {{heading, "calls", "time", "share"}};
  for (const Json& row : rows) {
    if (table.size() > kShownRows) break;
    table.push_back({row["name"], row["calls"].dump(), workbench::duration_text(row["seconds"]),
                     fmt::format("{:.1f}%", 100 * row["share"].get<double>())});
  }
  print_table(table);
}

void print_stages(const Json& stages) {
  workbench::Table table = {{"stage", "op", "elements", "time", "share"}};
  for (const Json& stage : stages) {
    table.push_back({stage["name"], stage["op"], stage["elements"].dump(),
                     workbench::duration_text(stage["seconds"]),
                     fmt::format("{:.1f}%", 100 * stage["share"].get<double>())});
  }
  print_table(table);
  fmt::print("The bottleneck is '{}' ({}).\n", table[1][0], table[1][1]);
}

void run_subject(workbench::Subject& subject, std::vector<std::string> labels,
                 const Options& options) {
  subject.apply_defaults();
  if (labels.empty()) labels = subject.fetches;
  const Instruments instruments{
      {},
      options.profile || !options.trace.empty() ? std::make_shared<Trace>() : nullptr,
      std::make_shared<ResourceManager>()};
  const auto stages = std::make_shared<StageProfile>();
  if (options.profile) instruments.resources->stage_profile = stages;
  const workbench::Instance instance(subject, options.session, instruments);
  warn_if_unsettled(instance.callable().pass_report());
  if (instruments.trace) instruments.trace->take_events();  // those of the init runs
  const std::vector<Tensor> results = instance.run();
  const workbench::Events events =
      instruments.trace ? instruments.trace->take_events() : workbench::Events();
  if (!options.trace.empty())
    write_files({{options.trace, json_text(workbench::chrome_trace(*instruments.trace, events))}});

  Json report = workbench::is_dataset(results) ? report_elements(results[0], options)
                                               : report_outputs(labels, results, options);
  if (options.profile) {
    Json& profile = report["profile"] = workbench::profile(*instruments.trace, events);
    profile["by_stage"] = workbench::stage_shares(*stages);
    if (!profile["by_stage"].empty()) profile["bottleneck"] = profile["by_stage"][0]["name"];
  }
  if (options.json) return print_json(report);
  if (!options.profile) return;
  if (!workbench::is_dataset(results)) {
    fmt::print("\n");
    print_profile("op", report["profile"]["by_op"]);
    print_profile("source node", report["profile"]["by_node"]);
  }
  if (!report["profile"]["by_stage"].empty()) print_stages(report["profile"]["by_stage"]);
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
