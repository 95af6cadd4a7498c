#include "session/pipelines/pipeline_marks.h"

#include <ranges>

#include <headrace/analysis.h>
#include <headrace/matching.h>
#include <headrace/stages.h>

#include "graph/storage/census.h"
#include "graph/storage/graph_editor.h"
#include "ops/data/dataset_attrs.h"
#include "ops/runtime/random_streams.h"
#include "ops/text/tables.h"
#include "passes/data/idle_stages.h"
#include "passes/data/pushdown.h"
#include "passes/dataset_options.h"
#include "session/pipelines/file_shards.h"

namespace headrace {
namespace {

bool has_op(const Graph& graph, std::string_view prefix) {
  return Census::of(graph).has_op_that(
      [&](const OpDef& def) { return def.name.starts_with(prefix); });
}

/// TensorFlow removes idle stages, but for filters and prefetches, and then fuses a shuffle with
/// its repeat.
void mark_repeated_shuffles(const Module& module, Graph& graph) {
  if (!has_op(graph, "ShuffleDataset")) return;
  const DatasetOptions options(graph);
  std::vector<const Node*> source(graph.id_limit());  // what a stage is, without the idle ones
  for (const Node* node : graph.nodes()) {
    const bool is_idle =
        !is_any_of(*node, {"FilterDataset", "PrefetchDataset"}) && is_idle_stage(module, *node);
    source[node->id] = is_idle ? source[node->inputs[0].node->id] : node;
    if (node->op != "RepeatDataset" || node->attrs.contains(kRepeatsShuffleAttr)) continue;
    const Node* input = node->inputs[0].node;
    const bool is_fused = source[input->id]->op.starts_with("ShuffleDataset") &&
                          !options.turns_off(*node, kShuffleAndRepeatFusion);
    if (is_fused)
      GraphEditor(graph).annotate(*node, kRepeatsShuffleAttr, source[input->id] == input);
  }
}

/// A function makes a new dataset in each call.
void forget_histories(Graph& body) {
  for (const Node* node : Census::of(body).anchors()) {
    if ((draws_orders(*node) || is_cache(*node)) && !history_key(*node).empty())
      GraphEditor(body).annotate(*node, kHistoryAttr, "");
  }
}

/// A cache must not outlast its run if the next may give it other elements, by a feed or a
/// variable.
void forget_varying_caches(Graph& graph) {
  if (!has_op(graph, "CacheDataset")) return;
  std::vector<bool> varies(graph.id_limit());
  for (const Node* node : graph.nodes()) {
    const bool is_own_state = draws_orders(*node) || is_cache(*node) ||
                              node->op.starts_with("Dummy") || is_immutable_table(*node);
    varies[node->id] =
        node->has(kBoundary) || (node->has(kStateful) && !is_own_state) ||
        std::ranges::any_of(node->inputs, [&](const Value& in) { return varies[in.node->id]; });
    if (varies[node->id] && is_cache(*node) && !history_key(*node).empty())
      GraphEditor(graph).annotate(*node, kHistoryAttr, "");
  }
}

/// Whether the values of its input's elements have no bearing on which elements it gives.
bool keeps_places(const Node& stage) {
  return is_map(stage) || draws_orders(stage) || is_cache(stage) ||
         is_any_of(stage, {"BatchDataset", "BatchDatasetV2", "ParallelBatchDataset",
                           "PaddedBatchDatasetV2", "PrefetchDataset", "OptionsDataset",
                           "RepeatDataset", "TakeDataset", "SkipDataset", "ShardDataset",
                           "ZipDataset", "ConcatenateDataset"});
}

void settle(Graph& graph, const Node& node) {
  if (draws_orders(node) || (is_random_op(node) && !is_seeded_op(node)))
    GraphEditor(graph).annotate(node, kSettledAttr, true);
}

/// Shards partition the data only if they agree on all that decides which element comes where.
/// Numbers that only change an element's value are left alone, so that their maps keep all threads.
void settle_before_shards(Module& module) {
  Graph& graph = module.graph;
  const auto is_shared_out = [](const Node* node) {
    return node->op == "_Retval" && node->inputs[0].node->attrs.contains(kPartitionsAttr);
  };
  if (!has_op(graph, "ShardDataset") &&
      std::ranges::none_of(Census::of(graph).anchors(), is_shared_out))
    return;
  enum class Bearing : std::uint8_t { kNone, kByPlaces, kByValues };
  std::vector<Bearing> bearings(graph.id_limit());
  std::set<std::string> functions;
  const std::vector<const Node*> nodes = graph.nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    Bearing bearing = bearings[node->id];
    if (node->attrs.contains(kPartitionsAttr)) bearing = std::max(bearing, Bearing::kByPlaces);
    if (bearing == Bearing::kNone) continue;
    if (!keeps_places(*node)) bearing = Bearing::kByValues;
    settle(graph, *node);
    for (const Value& input : node->inputs)
      bearings[input.node->id] = std::max(bearings[input.node->id], bearing);
    if (bearing != Bearing::kByValues) continue;
    for (const std::string& name : called_functions(*node)) {
      if (functions.insert(name).second)
        functions.merge(reachable_functions(module, module.function(name).body));
    }
  }
  for (const std::string& name : functions) {
    Graph& body = module.functions.at(name).body;
    for (const Node* node : Census::of(body).anchors()) settle(body, *node);
  }
}

}  // namespace

void mark_pipelines(Module& module) {
  split_by_files(module);
  mark_repeated_shuffles(module, module.graph);
  forget_varying_caches(module.graph);
  for (auto& entry : module.functions) {
    mark_repeated_shuffles(module, entry.second.body);
    forget_histories(entry.second.body);
  }
  settle_before_shards(module);
  if (!has_op(module.graph, "ShardDataset")) return;
  Rewriter rewriter(module, module.graph);
  move_dealing_shards(rewriter);
  rewriter.finish();
}

}  // namespace headrace
