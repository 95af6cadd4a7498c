#include <headrace/batching.h>

#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"
#include "ops/text/tables.h"

namespace headrace {
namespace {

/// TensorFlow 1 has each op with a ref for its handle, and TensorFlow 2 with a resource.
struct TableHandleForm {
  std::string suffix;
  std::string argument;
  Shape shape;
};

Shape looked_up_shape(const Node& node) {
  const Node& table = *node.inputs[0].node;
  const Shape& keys = node.inputs[1].shape();
  if (reads_fixed_table(node) || is_immutable_table(table)) return keys;
  if (!is_named_table(table)) return Shape::unknown();
  // Only a dense table has inputs, and only its keys can be vectors.
  if (!table.inputs.empty() && !table.inputs[0].shape().is_scalar()) return Shape::unknown();
  if (!table.def->defaults.contains("value_shape")) return keys;
  return chained_shape(keys, shape_attr(table, "value_shape"));
}

BatchedValues batch_table_lookup(BatchedNode& batch) {
  BatchedNode::require(reads_fixed_table(batch.node) && batch.rank(2) == 0);
  batch.require_only_block(1);
  return batch.done();
}

double lookup_cost(const Node& node) {
  constexpr double kNsPerKey = 10;
  return kNsPerKey * static_cast<double>(node.inputs[1].shape().num_elements());
}

OpDef table_source(std::string name, const std::string& inputs, const TableHandleForm& form) {
  const bool is_anonymous = name.starts_with("Anonymous");
  OpDef def(std::move(name), inputs + "->" + form.argument, kStateful);
  def.shape([shape = form.shape](const Node& /*node*/) { return shape; }).cost(no_cost);
  if (!is_anonymous)
    def.attr("container", "").attr("shared_name", "").attr("use_node_name_sharing", false);
  return def;
}

void add_table_sources(OpRegistry& ops, const std::string& prefix, const TableHandleForm& form) {
  const auto named = [&](const char* name) { return prefix + name + form.suffix; };
  ops.add(table_source(named("HashTable"), "", form));
  ops.add(table_source(named("MutableHashTable"), "", form));
  ops.add(table_source(named("MutableHashTableOfTensors"), "", form).attr("value_shape", Shape()));
  const std::string reserved = form.shape.is_scalar()
                                   ? "empty_key: key_dtype, deleted_key: key_dtype"
                                   : "empty_key: key_dtype";
  ops.add(table_source(named("MutableDenseHashTable"), reserved, form)
              .attr("value_shape", Shape())
              .attr("initial_num_buckets", 131072)
              .attr("max_load_factor", 0.8F));
}

void add_table_uses(OpRegistry& ops, const TableHandleForm& form) {
  const auto use = [&](const char* name, const char* rest, unsigned traits = 0) {
    return OpDef(name + form.suffix, form.argument + rest, kStateful | traits);
  };
  ops.add(use("LookupTableFind", ", keys: Tin, default_value: Tout -> values: Tout")
              .shape(looked_up_shape)
              .cost(lookup_cost)
              .batches(batch_table_lookup));
  ops.add(use("LookupTableSize", "-> size: int64").shape(scalar_shape).cost(no_cost));
  ops.add(use("LookupTableExport", "-> keys: Tkeys, values: Tvalues"));
  for (const char* name : {"LookupTableImport", "LookupTableInsert"})
    ops.add(use(name, ", keys: Tin, values: Tout ->"));
  ops.add(use("InitializeTable", ", keys: Tkey, values: Tval ->"));
  // Unbounded like every op that reads a file, which may be a pipe.
  ops.add(use("InitializeTableFromTextFile", ", filename: string ->", kUnbounded)
              .attr("vocab_size", -1)
              .attr("delimiter", "\t")
              .attr("offset", 0));
}

}  // namespace

void add_table_ops(OpRegistry& ops) {
  const TableHandleForm ref{"", "table_handle: &string", Shape::unknown()};
  const TableHandleForm resource{"V2", "table_handle: resource", Shape()};
  for (const TableHandleForm& form : {ref, resource}) {
    add_table_sources(ops, "", form);
    add_table_uses(ops, form);
  }
  add_table_sources(ops, "Anonymous", {"", resource.argument, resource.shape});
  ops.add(OpDef("LookupTableRemoveV2", "table_handle: resource, keys: Tin ->", kStateful));
  ops.add(OpDef("InitializeTableFromDataset", "table_handle: resource, dataset: variant ->",
                kStateful | kUnbounded));
}

}  // namespace headrace
