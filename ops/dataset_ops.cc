#include "ops/fused_filter.h"
#include "ops/schemas.h"

namespace headrace {
namespace {

/// Pure: it only describes a pipeline, and all state is in the iterators made from it.
OpDef dataset(std::string name, const std::string& inputs) {
  return OpDef(std::move(name), inputs + " -> handle: variant").shape(scalar_shape);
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
  ops.add(dataset("RangeDataset", "start: int64, stop: int64, step: int64"));
  ops.add(dataset("RepeatDataset", "input_dataset: variant, count: int64"));
  ops.add(dataset("TakeDataset", "input_dataset: variant, count: int64"));
  ops.add(dataset("BatchDataset", "input_dataset: variant, batch_size: int64"));
  ops.add(
      dataset("BatchDatasetV2", "input_dataset: variant, batch_size: int64, drop_remainder: bool"));
  ops.add(dataset("MapDataset", "input_dataset: variant, other_arguments: *Targuments"));
  ops.add(dataset("FilterDataset", "input_dataset: variant, other_arguments: *Targuments"));
  // Ours. It tries `predicates` in order, each of which returns one or more bools that must all be
  // true; `capture_counts` divides the arguments among them.
  ops.add(dataset(kFusedFilterOp, "input_dataset: variant, other_arguments: *Targuments")
              .exported_as(expand_fused_filter));

  // These tune how TensorFlow runs a pipeline, and leave its elements as they are.
  for (const char* name : {"OptionsDataset", "ModelDataset", "FinalizeDataset"}) {
    ops.add(dataset(name, "input_dataset: variant"));
  }
  ops.add(dataset("OptimizeDataset", "input_dataset: variant, optimizations: string"));
  ops.add(dataset("OptimizeDatasetV2",
                  "input_dataset: variant, optimizations_enabled: string, "
                  "optimizations_disabled: string, optimizations_default: string"));

  for (const char* name : {"Iterator", "IteratorV2", "OneShotIterator"}) ops.add(iterator(name));
  ops.add(OpDef("MakeIterator", "dataset: variant, iterator: resource ->", kStateful));
  for (const char* name : {"IteratorGetNext", "IteratorGetNextSync"}) {
    ops.add(OpDef(name, "iterator: resource -> components: *output_types", kStateful | kUnbounded)
                .shapes(output_shapes_attr));
  }
}

}  // namespace headrace
