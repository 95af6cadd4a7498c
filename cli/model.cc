#include "cli/model.h"

#include "cli/inputs.h"
#include "cli/output_paths.h"
#include "formats/files/files.h"
#include "workbench/generated.h"

namespace headrace::cli {

SavedModel load_model(const Options& options) {
  const bool has_signatures = is_saved_model(options.graph);
  SavedModel model = has_signatures ? load_saved_model(options.graph, options.tags)
                                    : SavedModel{workbench::load_or_generate(options.graph)};
  check_output_paths(model.module, options);
  if (!has_signatures && (!options.tags.empty() || !options.signature.empty()))
    reject("{}: --signature and --tags are for SavedModels, and this is not one", options.graph);
  return model;
}

Request::Request(const SavedModel& model, const Options& asked)
    : options(asked), labels(asked.fetches) {
  const bool asks_nothing = asked.fetches.empty() && asked.targets.empty();
  const bool is_chosen = !asked.signature.empty() || (asks_nothing && !model.signatures.empty());
  if (!is_chosen && !model.has_default_signature()) return;
  if (asked.signature.empty() && !model.has_default_signature())
    with_file(asked.graph + ": --signature or --fetch is needed", [&] { model.signature(); });
  const SignatureDef signature =
      with_file(asked.graph, [&] { return model.signature(asked.signature); });
  const Graph& graph = model.module.graph;

  const auto translate = [&](const std::string& name,
                             const std::vector<SignatureDef::Entry>& entries) {
    const auto entry = std::ranges::find(entries, name, &SignatureDef::Entry::name);
    // A signature that was not asked for hides none of the graph's own names.
    return entry == entries.end() || (!is_chosen && graph.find(name)) ? name : entry->tensor;
  };
  for (auto* names : {&options.fetches, &options.targets, &options.inits}) {
    for (std::string& name : *names) name = translate(name, signature.outputs);
  }
  for (auto* feeds : {&options.feeds, &options.init_feeds}) {
    for (std::string& feed : *feeds)
      feed.replace(0, feed_name(feed).size(), translate(feed_name(feed), signature.inputs));
  }
  if (!asks_nothing) return;
  const auto node_of = [&](const SignatureDef::Entry& entry) -> const Node& {
    return graph.node(parse_tensor_name(entry.tensor).node);
  };
  for (const SignatureDef::Entry& output : signature.outputs) {
    const bool has_value = !node_of(output).outputs.empty();
    (has_value ? options.fetches : options.targets).push_back(output.tensor);
    if (has_value) labels.push_back(output.name);
  }
  for (const SignatureDef::Entry& input : signature.inputs) {
    if (!node_of(input).op.starts_with("Placeholder")) inner_inputs.push_back(input.tensor);
  }
}

}  // namespace headrace::cli
