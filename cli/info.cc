#include <fmt/ranges.h>

#include "cli/commands.h"
#include "cli/model.h"
#include "cli/output.h"
#include "workbench/subject.h"

namespace headrace::cli {
namespace {

using NamedTypes = std::vector<std::pair<std::string, Type>>;

struct Summary {
  explicit Summary(const Module& module)
      : is_declared(!module.interface.outputs.empty()), missing_ops(unsupported_ops(module)) {
    const Graph& graph = module.graph;
    for (const Node* node : graph.nodes()) {
      ++op_counts[node->op];
      if (node->has(kBoundary) && !node->outputs.empty() && !is_declared)
        inputs.emplace_back(node->name, node->outputs[0]);
    }
    for (const Interface::Entry& input : module.interface.inputs)
      inputs.emplace_back(input.name, graph.value(input.name).type());
    for (const auto& entry : module.functions) {
      for (const Node* node : entry.second.body.nodes()) {
        if (!node->has(kBoundary)) ++op_counts[node->op];
      }
    }
    const Signature sinks = workbench::default_outputs(module);
    for (const std::string& name : sinks.fetches) {
      const Node& node = graph.node(graph.locate(name).node);
      outputs.emplace_back(name,
                           (node.outputs.empty() ? node.inputs[0] : graph.value(name)).type());
    }
    targets = sinks.targets;
  }

  bool is_declared;  // or else the outputs are a guess
  NamedTypes inputs;
  NamedTypes outputs;
  std::vector<std::string> targets;
  std::map<std::string, int> op_counts;
  std::vector<std::string> missing_ops;
};

Json to_json(const NamedTypes& values) {
  Json json = Json::array();
  for (const auto& [name, type] : values)
    json.emplace_back(Json{{"name", name}}).update(type_json(type));
  return json;
}

void print_section(std::string_view title, const NamedTypes& values) {
  fmt::print("{}:{}\n", title, values.empty() ? " none" : "");
  for (const auto& [name, type] : values) fmt::print("  {}  {}\n", name, to_string(type));
}

Json to_json(const std::vector<SignatureDef::Entry>& entries) {
  Json json = Json::array();
  for (const auto& [name, tensor, type] : entries)
    json.emplace_back(Json{{"name", name}, {"tensor", tensor}}).update(type_json(type));
  return json;
}

Json signatures_json(const SavedModel& model) {
  Json json = Json::object();
  for (const auto& [name, signature] : model.signatures)
    json[name] = {{"inputs", to_json(signature.inputs)}, {"outputs", to_json(signature.outputs)}};
  return json;
}

void print_signatures(const SavedModel& model) {
  for (const auto& [title, signature] : model.signatures) {
    fmt::print("signature {}:\n", title);
    for (const auto& [name, tensor, type] : signature.inputs)
      fmt::print("  input   {}  {}  ({})\n", name, to_string(type), tensor);
    for (const auto& [name, tensor, type] : signature.outputs)
      fmt::print("  output  {}  {}  ({})\n", name, to_string(type), tensor);
  }
}

void print_loose_ends(const Summary& summary) {
  print_section("inputs", summary.inputs);
  print_section(summary.is_declared ? "outputs" : "likely outputs", summary.outputs);
  if (!summary.targets.empty()) fmt::print("targets:\n  {}\n", fmt::join(summary.targets, "\n  "));
}

}  // namespace

int info_command(const Options& options) {
  const SavedModel model = load_model(options);
  const Module& module = model.module;
  const Summary summary(module);
  if (options.json) {
    print_json({{"nodes", module.graph.size()},
                {"functions", module.functions.size()},
                {"tags", model.tags},
                {"signatures", signatures_json(model)},
                {"inputs", to_json(summary.inputs)},
                {"outputs", to_json(summary.outputs)},
                {"targets", summary.targets},
                {"ops", summary.op_counts},
                {"missing_ops", summary.missing_ops}});
    return 0;
  }
  fmt::print("{}: {} nodes, {} functions\n", options.graph, module.graph.size(),
             module.functions.size());
  if (!model.tags.empty()) fmt::print("tags: {}\n", fmt::join(model.tags, ","));
  // Signatures say what a model is for. Its other loose ends are mostly initializers.
  model.signatures.empty() ? print_loose_ends(summary) : print_signatures(model);
  fmt::print("ops:\n");
  for (const auto& [op, count] : summary.op_counts) fmt::print("{:>7}  {}\n", count, op);
  fmt::print("ops that Headrace lacks: {}{}\n", summary.missing_ops.empty() ? "none" : "",
             fmt::join(summary.missing_ops, ", "));
  return 0;
}

}  // namespace headrace::cli
