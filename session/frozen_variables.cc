#include "session/frozen_variables.h"

#include "graph/initial_values.h"
#include "graph/storage/census.h"
#include "graph/storage/graph_editor.h"
#include "passes/functions/freeze.h"

namespace headrace {
namespace {

/// By variable key, what the signatures that a session has prepared do with its variables.
struct FreezingRecord final : Object {
  static constexpr std::string_view kKind = "a record of frozen variables";

  std::mutex mutex;  // guards the rest
  std::set<std::string> frozen;
  std::set<std::string> unsettled;
};

}  // namespace

void reconcile_frozen_variables(Module& module, ResourceManager& resources) {
  const std::map<std::string, std::string> obstacles = obstacles_to_freezing(module);
  auto& record = *resources.only<FreezingRecord>();
  const std::lock_guard lock(record.mutex);
  for (const auto& [key, obstacle] : obstacles) {
    if (!record.frozen.contains(key)) continue;
    reject(
        "pass 'freeze' has made variable '{}' a constant in an earlier run of this session, but in "
        "this one {}; prepare this run first, or leave out 'freeze'",
        key, obstacle);
  }
  for (const auto& entry : obstacles) record.unsettled.insert(entry.first);
  const auto reconcile = [&](Graph& graph) {
    for (const Node* node : Census::of(graph).anchors()) {
      if (!is_variable(*node)) continue;
      const std::string key = variable_key(*node);
      if (record.unsettled.contains(key)) {
        GraphEditor(graph).annotate(*node, kChangedElsewhereAttr, true);
      } else {
        record.frozen.insert(key);
      }
    }
  };
  reconcile(module.graph);
  for (auto& entry : module.functions) reconcile(entry.second.body);
}

}  // namespace headrace
