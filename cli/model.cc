#include "cli/model.h"

#include <charconv>
#include <ranges>

#include "cli/inputs.h"
#include "cli/output_paths.h"
#include "formats/files/files.h"
#include "workbench/generated.h"

namespace headrace::cli {

namespace {

/// "3,?,768", where -1 and None also stand for an open size.
Shape parse_sizes(std::string_view text) {
  Shape shape;
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view word(part.begin(), part.end());
    std::int64_t size = kUnknownDim;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), size);
    if (word != "?" && word != "None" && (error != std::errc() || end != word.data() + word.size()))
      reject("--shape: '{}' is no size; write them as in x=3,?,768", word);
    shape.push_back(size);
  }
  return shape;
}

std::map<std::string, Shape> input_shapes(const SavedModel& model, const Options& options) {
  const bool is_chosen = !options.signature.empty();
  const auto inputs = is_chosen || model.has_default_signature()
                          ? model.signature(options.signature).inputs
                          : std::vector<SignatureDef::Entry>();
  std::map<std::string, Shape> shapes;
  for (const std::string& given : options.shapes) {
    const std::size_t equals = given.rfind('=');
    if (equals == std::string::npos) reject("--shape {}: write it as in x=3,?,768", given);
    std::string name = given.substr(0, equals);
    const auto input = std::ranges::find(inputs, name, &SignatureDef::Entry::name);
    if (input != inputs.end()) name = input->tensor;
    if (!shapes.emplace(name, parse_sizes(std::string_view(given).substr(equals + 1))).second)
      reject("--shape {}: that input has a shape already", given);
  }
  return shapes;
}

/// With a placeholder for each inner value that is both fed and given a shape.
Module cut_at_feeds(const Module& module, const std::map<std::string, Shape>& shapes,
                    const Options& options) {
  Signature cut;
  for (const std::string& feed : options.feeds) {
    const std::string name = feed_name(feed);
    if (shapes.contains(name) && !module.graph.value(name).node->op.starts_with("Placeholder"))
      cut.feeds.push_back(name);
  }
  return cut.feeds.empty() ? module : optimize(module, cut, "none");
}

}  // namespace

SavedModel load_model(const Options& options) {
  const bool has_signatures = is_saved_model(options.graph);
  SavedModel model = has_signatures ? load_saved_model(options.graph, options.tags)
                                    : SavedModel{workbench::load_or_generate(options.graph)};
  check_output_paths(model.module, options);
  if (!has_signatures && (!options.tags.empty() || !options.signature.empty()))
    reject("{}: --signature and --tags are for SavedModels, and this is not one", options.graph);
  if (!options.shapes.empty()) {
    model.module = with_file(options.graph, [&] {
      const std::map<std::string, Shape> shapes = input_shapes(model, options);
      return with_input_shapes(cut_at_feeds(model.module, shapes, options), shapes);
    });
  }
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
