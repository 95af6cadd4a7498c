#include <fmt/format.h>

#include "ops/data/fused_filter.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

/// Pure: it only describes a pipeline, and all state is in the iterators made from it.
OpDef dataset(std::string name, const std::string& inputs, unsigned traits = 0) {
  return OpDef(std::move(name), inputs + " -> handle: variant", traits).shape(scalar_shape);
}

/// `inputs` follow the input dataset, and begin with a comma.
OpDef dataset_stage(std::string name, const std::string& inputs = "", unsigned traits = 0) {
  return dataset(std::move(name), "input_dataset: variant" + inputs, traits);
}

OpDef calling_stage(std::string name, const std::string& inputs) {
  return dataset_stage(std::move(name), inputs).calls("f");
}

/// Adds the op under TensorFlow 1's name for it too.
void add_once_experimental(OpRegistry& ops, OpDef def) {
  ops.add(def);
  def.name = "Experimental" + def.name;
  ops.add(std::move(def));
}

void add_sequence_stages(OpRegistry& ops) {
  ops.add(dataset_stage("SkipDataset", ", count: int64"));
  ops.add(dataset_stage("ShardDataset", ", num_shards: int64, index: int64")
              .attr("require_non_empty", false));
  ops.add(dataset("ZipDataset", "input_datasets: N*variant"));
  ops.add(dataset_stage("ConcatenateDataset", ", another_dataset: variant"));
  ops.add(dataset_stage("AssertCardinalityDataset", ", cardinality: int64"));
  ops.add(dataset_stage("PrefetchDataset", ", buffer_size: int64"));
  add_once_experimental(ops, dataset_stage("IgnoreErrorsDataset").attr("log_warning", false));
}

void add_batch_stages(OpRegistry& ops) {
  const std::string padded =
      ", batch_size: int64, padded_shapes: N*int64, padding_values: *Toutput_types";
  ops.add(dataset_stage("PaddedBatchDataset", padded));
  ops.add(dataset_stage("PaddedBatchDatasetV2", padded + ", drop_remainder: bool"));
  const std::string parallel =
      ", batch_size: int64, num_parallel_calls: int64, drop_remainder: bool";
  ops.add(dataset_stage("ParallelBatchDataset", parallel));
  add_once_experimental(
      ops, calling_stage("MapAndBatchDataset", ", other_arguments: *Targuments" + parallel));
  add_once_experimental(ops, dataset_stage("UnbatchDataset"));
  add_once_experimental(ops, dataset_stage("RebatchDataset", ", num_replicas: int64"));
  ops.add(dataset_stage("RebatchDatasetV2", ", batch_sizes: int64, drop_remainder: bool"));
}

void add_calling_stages(OpRegistry& ops) {
  const std::string captures = ", other_arguments: *Targuments";
  ops.add(calling_stage("ParallelMapDataset", captures + ", num_parallel_calls: int32"));
  ops.add(calling_stage("ParallelMapDatasetV2", captures + ", num_parallel_calls: int64"));
  add_once_experimental(ops, dataset_stage("TakeWhileDataset", captures).calls("predicate"));
  add_once_experimental(ops, calling_stage("ScanDataset", ", initial_state: *Tstate" + captures));
  ops.add(calling_stage("FlatMapDataset", captures));

  const std::string cycle = captures + ", cycle_length: int64, block_length: int64";
  const std::string buffers = ", buffer_output_elements: int64, prefetch_input_elements: int64";
  const std::string calls = ", num_parallel_calls: int64";
  ops.add(calling_stage("InterleaveDataset", cycle));
  add_once_experimental(
      ops, calling_stage("ParallelInterleaveDataset", cycle + ", sloppy: bool" + buffers));
  ops.add(calling_stage("LegacyParallelInterleaveDatasetV2", cycle + buffers));
  ops.add(calling_stage("ParallelInterleaveDatasetV2", cycle + calls));
  ops.add(calling_stage("ParallelInterleaveDatasetV3", cycle + calls));
  ops.add(calling_stage("ParallelInterleaveDatasetV4", cycle + buffers + calls));
}

void add_grouping_stages(OpRegistry& ops) {
  const auto with_functions = [](const char* op, std::string inputs, const std::string& suffix,
                                 std::initializer_list<const char*> names) {
    for (const char* name : names)
      inputs += fmt::format("{0}{1}_{2}: *T{1}_{2}", inputs.empty() ? "" : ", ", name, suffix);
    OpDef def = dataset(op, inputs);
    for (const char* name : names) def.calls(name);
    return def;
  };
  const std::string input = "input_dataset: variant";
  ops.add(
      with_functions("GeneratorDataset", "", "args", {"init_func", "next_func", "finalize_func"}));
  add_once_experimental(ops, with_functions("GroupByWindowDataset", input, "other_arguments",
                                            {"key_func", "reduce_func", "window_size_func"}));
  add_once_experimental(ops,
                        with_functions("GroupByReducerDataset", input, "other_arguments",
                                       {"key_func", "init_func", "reduce_func", "finalize_func"}));
  ops.add(dataset_stage("WindowDataset",
                        ", size: int64, shift: int64, stride: int64, drop_remainder: bool"));
  add_once_experimental(ops, dataset_stage("UniqueDataset"));
  add_once_experimental(ops,
                        dataset("DirectedInterleaveDataset",
                                "selector_input_dataset: variant, data_input_datasets: N*variant")
                            .attr("stop_on_empty_dataset", false));
}

void add_draining_ops(OpRegistry& ops) {
  const auto draining = [](const char* name, const std::string& inputs) {
    return OpDef(name, inputs + " -> components: *output_types", kStateful | kUnbounded)
        .shapes(output_shapes_attr);
  };
  ops.add(draining("DatasetToSingleElement", "dataset: variant"));
  ops.add(draining("ReduceDataset",
                   "input_dataset: variant, initial_state: *Tstate, other_arguments: *Targuments")
              .calls("f"));
  ops.add(OpDef("DatasetCardinality", "input_dataset: variant -> cardinality: int64")
              .shape(scalar_shape));
}

/// The iterators of one such dataset share its epoch count or its cache, so two are never merged.
void add_remembering_stages(OpRegistry& ops) {
  const auto add_shuffle = [&](const char* name, const std::string& inputs) {
    ops.add(dataset_stage(name, ", buffer_size: int64" + inputs, kStateful)
                .attr("reshuffle_each_iteration", true));
  };
  const std::string seeds = ", seed: int64, seed2: int64";
  const std::string generator = ", seed_generator: resource";
  add_shuffle("ShuffleDataset", seeds);
  ops.add(dataset_stage("ShuffleDatasetV2", ", buffer_size: int64" + generator, kStateful));
  add_shuffle("ShuffleDatasetV3", seeds + generator);
  add_shuffle("ShuffleAndRepeatDataset", seeds + ", count: int64");
  add_shuffle("ShuffleAndRepeatDatasetV2", seeds + ", count: int64" + generator);
  add_once_experimental(ops, dataset("RandomDataset", "seed: int64, seed2: int64", kStateful));
  ops.add(dataset("RandomDatasetV2", "seed: int64, seed2: int64" + generator, kStateful)
              .attr("rerandomize_each_iteration", false));
  ops.add(dataset_stage("CacheDataset", ", filename: string", kStateful));
  ops.add(dataset_stage("CacheDatasetV2", ", filename: string, cache: resource", kStateful));

  for (const char* name : {"DummySeedGenerator", "DummyMemoryCache"})
    ops.add(OpDef(name, "-> handle: resource", kStateful).shape(scalar_shape));
  const auto add_anonymous = [&](const std::string& kind, const std::string& inputs) {
    ops.add(OpDef("Anonymous" + kind, inputs + " -> handle: resource, deleter: variant", kStateful)
                .shapes([](const Node& /*node*/) { return std::vector<Shape>(2); }));
    ops.add(OpDef("Delete" + kind, "handle: resource, deleter: variant ->", kStateful));
  };
  add_anonymous("MemoryCache", "");
  add_anonymous("RandomSeedGenerator", "seed: int64, seed2: int64");
  add_anonymous("SeedGenerator", "seed: int64, seed2: int64, reshuffle: bool");
}

OpDef iterator(std::string name) {
  return OpDef(std::move(name), "-> handle: resource", kStateful)
      .attr("container", "")
      .attr("shared_name", "")
      .shape(scalar_shape);
}

}  // namespace

void add_dataset_ops(OpRegistry& ops) {
  ops.add(dataset("TensorDataset", "components: *Toutput_types"));
  ops.add(dataset("TensorSliceDataset", "components: *Toutput_types"));
  ops.add(dataset("ListDataset", "tensors: *Tinput_types"));
  ops.add(dataset("RangeDataset", "start: int64, stop: int64, step: int64"));
  ops.add(dataset("RepeatDataset", "input_dataset: variant, count: int64"));
  ops.add(dataset("TakeDataset", "input_dataset: variant, count: int64"));
  ops.add(dataset("BatchDataset", "input_dataset: variant, batch_size: int64"));
  ops.add(
      dataset("BatchDatasetV2", "input_dataset: variant, batch_size: int64, drop_remainder: bool"));
  ops.add(calling_stage("MapDataset", ", other_arguments: *Targuments"));
  ops.add(dataset_stage("FilterDataset", ", other_arguments: *Targuments").calls("predicate"));
  // Ours. It tries `predicates` in order, each of which returns one or more bools that must all be
  // true; `capture_counts` divides the arguments among them.
  ops.add(dataset(kFusedFilterOp, "input_dataset: variant, other_arguments: *Targuments")
              .calls("predicates")
              .exported_as(expand_fused_filter));
  add_sequence_stages(ops);
  add_batch_stages(ops);
  add_calling_stages(ops);
  add_grouping_stages(ops);
  add_remembering_stages(ops);
  add_draining_ops(ops);

  // These tune how TensorFlow runs a pipeline, and leave its elements as they are.
  for (const char* name : {"OptionsDataset", "ModelDataset", "FinalizeDataset"}) {
    ops.add(dataset(name, "input_dataset: variant"));
  }
  add_once_experimental(ops, dataset_stage("PrivateThreadPoolDataset", ", num_threads: int64"));
  add_once_experimental(
      ops, dataset_stage("MaxIntraOpParallelismDataset", ", max_intra_op_parallelism: int64"));
  ops.add(dataset("OptimizeDataset", "input_dataset: variant, optimizations: string"));
  ops.add(dataset("OptimizeDatasetV2",
                  "input_dataset: variant, optimizations_enabled: string, "
                  "optimizations_disabled: string, optimizations_default: string"));

  for (const char* name : {"Iterator", "IteratorV2"}) ops.add(iterator(name));
  ops.add(iterator("OneShotIterator").calls("dataset_factory"));
  ops.add(OpDef("MakeIterator", "dataset: variant, iterator: resource ->", kStateful));
  for (const char* name : {"IteratorGetNext", "IteratorGetNextSync"}) {
    ops.add(OpDef(name, "iterator: resource -> components: *output_types", kStateful | kUnbounded)
                .shapes(output_shapes_attr));
  }
  ops.add(OpDef("IteratorGetNextAsOptional", "iterator: resource -> optional: variant",
                kStateful | kUnbounded)
              .shape(scalar_shape));
}

}  // namespace headrace
