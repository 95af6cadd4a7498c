#include "session/pipelines/file_shards.h"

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

/// Nothing for a stage that makes no batches, and 1 if the size is not known.
std::optional<std::int64_t> batch_size_of(const Node& stage) {
  if (!is_any_of(stage, {"BatchDataset", "BatchDatasetV2", "ParallelBatchDataset",
                         "PaddedBatchDatasetV2"}))
    return std::nullopt;
  const Tensor* size = stage.inputs[1].constant();
  return size ? std::max<std::int64_t>(size->item<std::int64_t>(), 1) : 1;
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
  FileSplitter(Module& module, const Node& shard)
      : module_(module),
        graph_(module.graph),
        editor_(graph_),
        shard_(shard),
        count_(shard.inputs[1].constant()->item<std::int64_t>()),
        index_(shard.inputs[2].constant()->item<std::int64_t>()) {}

  void run() {
    for (std::vector<Place> pending = {{&shard_, 0}}; !pending.empty();) {
      Place place = pending.back();
      pending.pop_back();
      const Node& stage = *place.reader->inputs[place.port].node;
      const bool is_own = graph_.use_count(stage) == 1;
      if (is_own && has_enough_names(stage)) {
        split_names(stage);
      } else if (!is_own || !can_pass(stage, place)) {
        deal(place);
      } else if (stage.op == "AssertCardinalityDataset") {  // which counts the whole
        set_input(*place.reader, place.port, stage.inputs[0]);
        editor_.erase(stage);
        pending.push_back(place);
      } else {
        if (is_cache(stage)) editor_.annotate(stage, kHistoryAttr, "part of " + stage.name);
        if (stage.op.starts_with("Shuffle") || opens_datasets(stage)) place.run = 1;
        place.run = batch_size_of(stage).value_or(place.run);
        place.is_batched |= batch_size_of(stage).has_value();
        pending.push_back({&stage, 0, place.run, place.is_batched});
        if (stage.op == "ConcatenateDataset")
          pending.push_back({&stage, 1, place.run, place.is_batched});
      }
    }
  }

 private:
  /// An input that the split has come to.
  struct Place {
    const Node* reader;
    int port;
    std::int64_t run = 1;  // how many neighbours there go into one batch
    bool is_batched = false;
  };

  bool can_pass(const Node& stage, const Place& place) const {
    // With too few files to go round, their records are dealt instead.
    if (opens_datasets(stage)) return listed_count(stage.inputs[0].node).value_or(count_) >= count_;
    // A batch inside a batch is a sequence, which dealing its tokens would scramble.
    if (place.is_batched && batch_size_of(stage) && !leads_to_files(&stage)) return false;
    return treats_records_apart(stage);
  }

  bool leads_to_files(const Node* stage) const {
    while (treats_records_apart(*stage)) stage = stage->inputs[0].node;
    if (!opens_datasets(*stage)) return has_enough_names(*stage);
    const Function& opening = module_.function(stage->attr<FunctionRef>("f").name);
    const auto reads_files = [](const Node* node) { return reads_listed_files(*node); };
    return can_pass(*stage, {}) && std::ranges::any_of(opening.body.nodes(), reads_files);
  }

  bool has_enough_names(const Node& stage) const {
    const Tensor* names = reads_listed_files(stage) ? stage.inputs[0].constant() : nullptr;
    return names && names->size() >= count_;
  }

  void split_names(const Node& stage) {
    const auto names = stage.inputs[0].constant()->values<std::string>();
    std::vector<std::string> own;
    for (std::int64_t i = index_; i < std::ssize(names); i += count_) own.push_back(names[i]);
    set_input(stage, 0, graph_.add({"Const", {}, {{"value", Tensor::of(own)}}}).output());
  }

  void deal(const Place& place) {
    NodeSpec spec = on_input(shard_, place.reader->inputs[place.port]);
    spec.attrs.erase(kByFilesAttr);
    spec.attrs.erase(kDealsAttr);
    spec.attrs.merge(Dealing{std::min(place.run, Dealing::kLongestRound / count_)}.attrs());
    set_input(*place.reader, place.port, graph_.add(std::move(spec)).output());
  }

  void set_input(const Node& node, int port, Value value) {
    std::vector<Value> inputs = node.inputs;
    inputs[port] = value;
    editor_.set_inputs(node, inputs);
  }

  const Module& module_;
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
    FileSplitter(module, *node).run();
    Rewriter rewriter(module, module.graph);
    rewriter.replace(*node, node->inputs[0]);
    rewriter.finish();
  }
}

}  // namespace headrace
