#include "session/file_shards.h"

#include <headrace/analysis.h>
#include <headrace/matching.h>
#include <headrace/rewriter.h>

#include "datasets/dataset_facts.h"
#include "graph/storage/graph_editor.h"
#include "ops/data/dataset_attrs.h"
#include "passes/support/stage_function.h"

namespace headrace {
namespace {

bool reads_listed_files(const Node& stage) {
  const Tensor* offsets = stage.op == "TFRecordDatasetV2" ? stage.inputs[3].constant() : nullptr;
  return (offsets && offsets->size() == 0) ||
         is_any_of(stage, {"TFRecordDataset", "TextLineDataset", "FixedLengthRecordDataset",
                           "FixedLengthRecordDatasetV2", "CSVDataset", "CSVDatasetV2"});
}

bool opens_datasets(const Node& stage) {
  const bool interleaves = stage.op.find("InterleaveDataset") != std::string::npos;
  return stage.op == "FlatMapDataset" || (interleaves && stage.attrs.contains("f"));
}

bool is_memory_cache(const Node& stage) {
  const Tensor* name = is_cache(stage) ? stage.inputs[1].constant() : nullptr;
  return name && *name == Tensor::scalar(std::string());
}

/// Whether it gives one element for each of its input's, in each epoch.
bool keeps_count(const Node& stage) {
  return is_map(stage) || stage.op.starts_with("Shuffle") || is_memory_cache(stage) ||
         is_any_of(stage, {"PrefetchDataset", "OptionsDataset", "RepeatDataset"});
}

/// Whether it does the same to a record whichever others it sees.
bool treats_records_apart(const Node& stage) {
  return keeps_count(stage) || stage.op.starts_with("ParseExampleDataset") ||
         is_any_of(stage, {"FilterDataset", "IgnoreErrorsDataset", "BatchDataset", "BatchDatasetV2",
                           "ParallelBatchDataset", "PaddedBatchDatasetV2", "MapAndBatchDataset",
                           "UnbatchDataset", "RebatchDatasetV2", "GroupByWindowDataset",
                           "ConcatenateDataset", "AssertCardinalityDataset"});
}

/// How many different elements a list of files has, if the graph shows that.
std::optional<std::int64_t> listed_count(const Node* stage) {
  while (keeps_count(*stage) || stage->op == "FilterDataset") stage = stage->inputs[0].node;
  if (stage->op == "TensorDataset") return 1;
  const auto is_stated = [](const Value& value) { return value.constant() != nullptr; };
  if (stage->inputs.empty() || !std::ranges::all_of(stage->inputs, is_stated)) return std::nullopt;
  const auto number = [&](int i) { return stage->inputs[i].constant()->item<std::int64_t>(); };
  if (stage->op == "RangeDataset" && number(2) != 0)
    return std::min<std::uint64_t>(range_count(number(0), number(1), number(2)), INT64_MAX);
  const Shape& shape = stage->inputs[0].shape();
  if (stage->op == "TensorSliceDataset" && shape.rank() > 0) return shape[0];
  return std::nullopt;
}

class FileSplitter {
 public:
  FileSplitter(Graph& graph, const Node& shard)
      : graph_(graph),
        editor_(graph),
        shard_(shard),
        count_(shard.inputs[1].constant()->item<std::int64_t>()),
        index_(shard.inputs[2].constant()->item<std::int64_t>()) {}

  void run() {
    for (std::vector<std::pair<const Node*, int>> pending = {{&shard_, 0}}; !pending.empty();) {
      const auto [reader, port] = pending.back();
      pending.pop_back();
      const Node& stage = *reader->inputs[port].node;
      const bool is_own = graph_.use_count(stage) == 1;
      if (is_own && split_names(stage)) continue;
      if (!is_own || !can_pass(stage)) {
        deal(*reader, port);
      } else if (stage.op == "AssertCardinalityDataset") {  // which counts the whole
        set_input(*reader, port, stage.inputs[0]);
        editor_.erase(stage);
        pending.emplace_back(reader, port);
      } else {
        if (is_cache(stage)) editor_.annotate(stage, kHistoryAttr, "part of " + stage.name);
        pending.emplace_back(&stage, 0);
        if (stage.op == "ConcatenateDataset") pending.emplace_back(&stage, 1);
      }
    }
  }

 private:
  /// With too few files to go round, their records are dealt instead.
  bool can_pass(const Node& stage) const {
    if (!opens_datasets(stage)) return treats_records_apart(stage);
    return listed_count(stage.inputs[0].node).value_or(count_) >= count_;
  }

  bool split_names(const Node& stage) {
    const Tensor* names = reads_listed_files(stage) ? stage.inputs[0].constant() : nullptr;
    if (!names || names->size() < count_) return false;
    std::vector<std::string> own;
    for (std::int64_t i = index_; i < names->size(); i += count_)
      own.push_back(names->values<std::string>()[i]);
    set_input(stage, 0, graph_.add({"Const", {}, {{"value", Tensor::of(own)}}}).output());
    return true;
  }

  void deal(const Node& reader, int port) {
    const Value input = reader.inputs[port];
    NodeSpec spec = on_input(shard_, input);
    spec.attrs.erase(kByFilesAttr);
    set_input(reader, port, graph_.add(std::move(spec)).output());
  }

  void set_input(const Node& node, int port, Value value) {
    std::vector<Value> inputs = node.inputs;
    inputs[port] = value;
    editor_.set_inputs(node, inputs);
  }

  Graph& graph_;
  GraphEditor editor_;
  const Node& shard_;
  std::int64_t count_;
  std::int64_t index_;
};

}  // namespace

void split_by_files(Module& module) {
  if (!may_have_op(module.graph, {"ShardDataset"})) return;
  for (const Node* node : module.graph.nodes()) {
    const bool is_wanted = !node->is_erased && node->attrs.contains(kByFilesAttr) &&
                           dealing_of(*node) && node->inputs[1].constant() &&
                           node->inputs[2].constant();
    if (!is_wanted) continue;
    FileSplitter(module.graph, *node).run();
    Rewriter rewriter(module, module.graph);
    rewriter.replace(*node, node->inputs[0]);
    rewriter.finish();
  }
}

}  // namespace headrace
