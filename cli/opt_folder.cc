#include "cli/opt_folder.h"

#include <utility>

#include "cli/inputs.h"
#include "formats/files/files.h"
#include "formats/saved_model/export/target_folder.h"
#include "formats/saved_model/source.h"
#include "graph/initial_values.h"

namespace headrace::cli {
namespace {

/// An input that is an inner value cannot become a placeholder where another signature computes it.
/// So the signature gets a new placeholder, and its own copy of what follows.
void separate_inner_inputs(Graph& graph, SignatureDef& signature) {
  const std::vector<const Node*> nodes = graph.nodes();
  std::map<std::string, Value> replaced;
  for (SignatureDef::Entry& input : signature.inputs) {
    const Value value = graph.value(input.tensor);
    if (value.node->op.starts_with("Placeholder")) continue;
    const Attrs attrs = {{"dtype", value.dtype()}, {"shape", input.type.shape}};
    const Node& fed = graph.add({"Placeholder", {}, attrs, graph.unique_name(value.node->name)});
    replaced[value.name()] = fed.output();
    input.tensor = fed.name;
  }
  if (replaced.empty()) return;
  std::vector<const Node*> copies(graph.id_limit());
  for (const Node* node : nodes) {
    NodeSpec spec = graph.spec_of(*node, copies);
    for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
      if (const auto fed = replaced.find(node->inputs[i].name()); fed != replaced.end())
        spec.inputs[i] = fed->second;
    }
    const bool is_same =
        spec.inputs == node->inputs && spec.control_inputs == graph.control_inputs(*node);
    spec.name = is_same ? "" : graph.unique_name(node->name);
    copies[node->id] = is_same ? node : &graph.add(std::move(spec));
  }
  for (SignatureDef::Entry& output : signature.outputs) {
    const auto [name, port] = graph.locate(output.tensor);
    const Node& copy = *copies[graph.node(name).id];
    const auto fed = replaced.find(Value{&graph.node(name), port}.name());
    output.tensor = (fed != replaced.end() ? fed->second : Value{&copy, port}).name();
  }
}

Request request_for_folder(SavedModel& model, const Options& options) {
  with_file(options.output, [&] { check_saved_model_target(model, options.output, false); });
  if (model.signatures.empty() || !options.fetches.empty() || !options.targets.empty())
    return {model, options};
  if (!options.signature.empty()) {
    with_file(options.graph, [&] { model.signature(options.signature); });
    std::erase_if(model.signatures,
                  [&](const auto& entry) { return entry.first != options.signature; });
  }
  if (model.signatures.size() > 1) {
    for (auto& entry : model.signatures) separate_inner_inputs(model.module.graph, entry.second);
  }
  Options one = options;
  if (!model.has_default_signature()) one.signature = model.signatures.begin()->first;
  Request all(model, one);
  for (const auto& [name, signature] : model.signatures) {
    for (const SignatureDef::Entry& output : signature.outputs)
      all.options.fetches.push_back(output.tensor);
    // Callers feed even the inputs that nothing uses.
    for (const SignatureDef::Entry& input : signature.inputs) {
      if (model.module.graph.value(input.tensor).node->op == "PlaceholderWithDefault") {
        all.options.fetches.push_back(input.tensor);
      } else {
        all.inner_inputs.push_back(input.tensor);
      }
    }
  }
  // What has no value is run for its effect.
  std::erase_if(all.options.fetches, [&](const std::string& name) {
    const Graph& graph = model.module.graph;
    const bool is_target = graph.node(graph.locate(name).node).outputs.empty();
    if (is_target) all.options.targets.push_back(name);
    return is_target;
  });
  return all;
}

}  // namespace

FolderOutput::FolderOutput(SavedModel& model, const Options& options)
    : model_(model),
      keeps_signatures_(options.fetches.empty() && options.targets.empty()),
      request_(request_for_folder(model, options)),
      session_(model.module, {.passes = "none"}) {
  const workbench::Feeds feeds = load_feeds(std::exchange(request_.options.init_feeds, {}));
  for (const std::string& init : std::exchange(request_.options.inits, {}))
    with_file(options.graph, [&] { session_.run({}, feeds, {init}); });
  InitialValues values;
  for (const auto& [key, value] : session_.variables()) values.emplace(key, value);
  set_initial_values(model.module, values);
}

void FolderOutput::save(Module optimized) const {
  SavedModel result{std::move(optimized), {}, model_.tags};
  if (keeps_signatures_) result.signatures = model_.signatures;
  if (model_.source) result.source = model_.source->for_derived_graph();
  session_.save(request_.options.output, result);
}

}  // namespace headrace::cli
