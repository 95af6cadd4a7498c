#include <headrace/batching.h>

#include "core/fail.h"
#include "ops/data/feature_groups.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

/// Each output or input whose name starts with `prefix` must be there once for each feature.
void require_feature_count(const Node& node, const std::string& prefix, std::size_t count) {
  for (const auto* args : {&node.def->inputs, &node.def->outputs}) {
    for (const ArgDef& arg : *args) {
      if (!arg.name.starts_with(prefix) || arg.count_attr.empty()) continue;
      if (const auto stated = node.attr<std::int64_t>(arg.count_attr);
          std::cmp_not_equal(stated, count))
        reject("{} is {}, but there are types for {} features", arg.count_attr, stated, count);
    }
  }
}

FeatureGroup feature_group(const Node& node, const std::string& prefix, const char* dense_types) {
  FeatureGroup group{node.list_attr<DType>(prefix + "sparse_types"),
                     node.list_attr<DType>(dense_types),
                     node.list_attr<Shape>(prefix + "dense_shapes")};
  if (node.op.ends_with("V2")) {
    group.ragged = node.list_attr<DType>(prefix + "ragged_value_types");
    group.ragged_splits = node.list_attr<DType>(prefix + "ragged_split_types");
  }
  require_feature_count(node, prefix + "sparse", group.sparse.size());
  require_feature_count(node, prefix + "dense", group.dense.size());
  if (group.dense_shapes.size() != group.dense.size())
    reject("{} and {}dense_shapes differ in length", dense_types, prefix);
  if (group.ragged_splits.size() != group.ragged.size())
    reject("{0}ragged_value_types and {0}ragged_split_types differ in length", prefix);
  for (const Shape& shape : group.dense_shapes) {
    if (std::ranges::any_of(shape, [](std::int64_t dim) { return dim < kUnknownDim; }))
      reject("shape {} has a negative dimension", to_string(shape));
  }
  return group;
}

void append_feature_shapes(const FeatureGroup& group, const Shape& batch,
                           std::vector<Shape>& shapes) {
  const auto append = [&](std::size_t count, const Shape& shape) {
    shapes.insert(shapes.end(), count, shape);
  };
  const Shape steps = chained_shape(batch, Shape::of_rank(group.are_lists ? 1 : 0));
  const std::int64_t rank = steps.has_rank() ? steps.rank() + 1 : kUnknownDim;
  append(group.sparse.size(), {kUnknownDim, rank});
  append(group.sparse.size(), {kUnknownDim});
  append(group.sparse.size(), {rank});
  for (const Shape& shape : group.dense_shapes) append(1, chained_shape(steps, shape));
  append(group.has_lengths ? group.dense.size() : 0, batch);
  append(group.ragged.size(), {kUnknownDim});
  append(group.ragged.size(), {batch.rank() == 1 ? dim_sum(batch[0], 1) : kUnknownDim});
  append(group.are_lists ? group.ragged.size() : 0, {kUnknownDim});
}

std::vector<Shape> example_shapes(const Node& node) {
  std::vector<Shape> shapes;
  for (const FeatureGroup& group : feature_groups(node))
    append_feature_shapes(group, node.inputs[0].shape(), shapes);
  return shapes;
}

double example_cost(const Node& node) {
  return 30 * static_cast<double>(node.inputs[0].shape().num_elements()) *
         static_cast<double>(node.outputs.size());
}

/// A feature of variable length is padded to the longest of those that are parsed together.
BatchedValues batch_parse(BatchedNode& batch) {
  for (const Type& output : batch.node.outputs) BatchedNode::require(output.shape.is_fully_known());
  return batch_each_item(batch);
}

std::string feature_outputs(const std::string& prefix, const std::string& sparse_count,
                            const std::string& dense_types) {
  return fmt::format(
      "{0}sparse_indices: {1}*int64, {0}sparse_values: *{0}sparse_types, "
      "{0}sparse_shapes: {1}*int64, {0}dense_values: *{2}",
      prefix, sparse_count, dense_types);
}

/// A parser can do without features of any kind, so its counts and lists default to none.
OpDef feature_parser(std::string name, const std::string& inputs, const std::string& outputs,
                     std::initializer_list<const char*> more_lists) {
  OpDef def(std::move(name), "serialized: string, " + inputs + " -> " + outputs);
  for (const auto* args : {&def.inputs, &def.outputs}) {
    for (const ArgDef& arg : *args) {
      if (!arg.count_attr.empty()) def.attr(arg.count_attr, 0);
      if (arg.is_list) def.attr(arg.type_attr, Attr::List());
    }
  }
  for (const char* list : more_lists) def.attr(list, Attr::List());
  return def.shapes(example_shapes).cost(example_cost);
}

void add_sequence_example_ops(OpRegistry& ops) {
  const std::string defaults = "context_dense_defaults: *Tcontext_dense";
  const std::string context =
      feature_outputs("context_", "Ncontext_sparse", "Tcontext_dense") + ",";
  const std::string lists =
      feature_outputs("feature_list_", "Nfeature_list_sparse", "feature_list_dense_types");
  const std::string lengths = ", feature_list_dense_lengths: Nfeature_list_dense*int64";
  const auto shapes = {"context_dense_shapes", "feature_list_dense_shapes"};
  ops.add(feature_parser("ParseSequenceExample", "debug_name: string," + defaults,
                         context + lists + lengths, shapes));
  ops.add(
      feature_parser("ParseSequenceExampleV2",
                     "debug_name: string, context_sparse_keys: string, context_dense_keys: string, "
                     "context_ragged_keys: string, feature_list_sparse_keys: string, "
                     "feature_list_dense_keys: string, feature_list_ragged_keys: string, "
                     "feature_list_dense_missing_assumed_empty: bool," +
                         defaults,
                     context +
                         "context_ragged_values: *context_ragged_value_types, "
                         "context_ragged_row_splits: *context_ragged_split_types," +
                         lists + lengths +
                         ", feature_list_ragged_values: *feature_list_ragged_value_types, "
                         "feature_list_ragged_outer_splits: *feature_list_ragged_split_types, "
                         "feature_list_ragged_inner_splits: *feature_list_ragged_split_types",
                     shapes));
  ops.add(feature_parser("ParseSingleSequenceExample",
                         "feature_list_dense_missing_assumed_empty: string, "
                         "context_sparse_keys: Ncontext_sparse*string, "
                         "context_dense_keys: Ncontext_dense*string, "
                         "feature_list_sparse_keys: Nfeature_list_sparse*string, "
                         "feature_list_dense_keys: Nfeature_list_dense*string," +
                             defaults + ", debug_name: string",
                         context + lists, shapes));
}

OpDef parsing_stage(std::string name) {
  OpDef def(std::move(name),
            "input_dataset: variant, num_parallel_calls: int64, dense_defaults: *Tdense -> "
            "handle: variant");
  for (const char* list : {"ragged_keys", "ragged_value_types", "ragged_split_types"})
    def.attr(list, Attr::List());
  return def.shape(scalar_shape);
}

}  // namespace

std::vector<FeatureGroup> feature_groups(const Node& node) {
  if (!node.def->defaults.contains("Tcontext_dense")) return {feature_group(node, "", "Tdense")};
  FeatureGroup context = feature_group(node, "context_", "Tcontext_dense");
  FeatureGroup lists = feature_group(node, "feature_list_", "feature_list_dense_types");
  lists.first_port = 3 * context.sparse.size() + context.dense.size() + 2 * context.ragged.size();
  lists.are_lists = true;
  lists.has_lengths = node.op != "ParseSingleSequenceExample";
  return {std::move(context), std::move(lists)};
}

void add_example_ops(OpRegistry& ops) {
  const std::string defaults = "dense_defaults: *Tdense";
  ops.add(feature_parser(
              "ParseExample",
              "names: string, sparse_keys: Nsparse*string, dense_keys: Ndense*string," + defaults,
              feature_outputs("", "Nsparse", "Tdense"), {})
              .batches(batch_parse));
  const std::string outputs = feature_outputs("", "num_sparse", "Tdense");
  ops.add(
      feature_parser(
          "ParseExampleV2",
          "names: string, sparse_keys: string, dense_keys: string, ragged_keys: string," + defaults,
          outputs + ", ragged_values: *ragged_value_types, ragged_row_splits: *ragged_split_types",
          {})
          .batches(batch_parse));
  ops.add(feature_parser("ParseSingleExample", defaults, outputs, {"sparse_keys"})
              .batches(batch_parse));
  add_sequence_example_ops(ops);
  for (const char* name :
       {"ParseExampleDataset", "ParseExampleDatasetV2", "ExperimentalParseExampleDataset"})
    ops.add(parsing_stage(name));
}

}  // namespace headrace
