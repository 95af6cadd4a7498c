#include "workbench/report/page/page_data.h"

#include <headrace/analysis.h>

#include "formats/hr/hr_summary.h"

namespace headrace::workbench {
namespace {

/// Scopes, ops, types and attributes repeat from layer to layer, so each is stored once.
class StringTable {
 public:
  std::size_t operator()(const std::string& text) {
    const auto [entry, is_new] = places_.emplace(text, strings.size());
    if (is_new) strings.push_back(text);
    return entry->second;
  }

  std::vector<std::string> strings;

 private:
  std::map<std::string, std::size_t> places_;
};

/// With its last slash.
std::string name_scope_of(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

/// A node that only got another input is not marked, or every neighbour of a change would be.
bool lacks_twin(const Node& node, const Graph* other) {
  const Node* twin = other ? other->find(node.name) : nullptr;
  return !twin || twin->op != node.op || twin->attrs != node.attrs;
}

Json graph_data(const Graph& graph, const std::function<bool(const Node&)>& is_marked,
                const NodeSeconds& seconds, StringTable& table) {
  Json rows = Json::array();
  std::vector<std::size_t> places(graph.id_limit());
  for (const Node* node : graph.nodes()) {
    places[node->id] = rows.size();
    std::vector<std::size_t> inputs;
    std::vector<std::size_t> controls;
    for (const Value& input : node->inputs) inputs.push_back(places[input.node->id]);
    for (const Node* control : graph.control_inputs(*node)) controls.push_back(places[control->id]);
    std::string types;
    for (const Type& type : node->outputs) types += (types.empty() ? "" : ", ") + to_string(type);
    const std::string scope = name_scope_of(node->name);
    // What a pass has added has a bare name, and belongs beside what it was made from.
    const std::string layer =
        scope.empty() && !node->origins.empty() ? name_scope_of(node->origins[0]) : scope;
    const auto timed = seconds.find(node->name);
    rows.push_back(Json::array({table(scope), table(node->name.substr(scope.size())), table(layer),
                                table(node->op), table(types), table(summarize_attrs(*node)),
                                inputs, controls, called_functions(*node),
                                timed == seconds.end() ? 0 : std::llround(timed->second * 1e9),
                                is_marked(*node) ? 1 : 0}));
  }
  return rows;
}

}  // namespace

Json module_data(const Module& module, const Module* other, const NodeSeconds& seconds) {
  constexpr int kMostDrawnNodes = 100'000;
  int count = module.graph.size();
  for (const auto& entry : module.functions) count += entry.second.body.size();
  if (count > kMostDrawnNodes) {
    return {{"refusal", fmt::format("This graph has {} nodes, and at most {} are drawn.", count,
                                    kMostDrawnNodes)}};
  }
  StringTable table;
  const auto draw = [&](const Graph& graph, const Graph* twin, const NodeSeconds& times) {
    return graph_data(
        graph, [&](const Node& node) { return other && lacks_twin(node, twin); }, times, table);
  };
  Json data = {{"main", draw(module.graph, other ? &other->graph : nullptr, seconds)},
               {"functions", Json::array()}};
  for (const auto& [name, function] : module.functions) {
    const bool has_twin = other && other->functions.contains(name);
    data["functions"].push_back(Json::array(
        {name, draw(function.body, has_twin ? &other->function(name).body : nullptr, {})}));
  }
  data["strings"] = table.strings;
  return data;
}

Json sketch_data(const Sketch& sketch) {
  Json boxes = Json::array();
  for (const auto& [label, line, is_outside, inputs] : sketch.boxes)
    boxes.push_back(
        {{"label", label}, {"line", line}, {"outside", is_outside}, {"inputs", inputs}});
  return {{"boxes", boxes}, {"leftOut", sketch.left_out}};
}

}  // namespace headrace::workbench
