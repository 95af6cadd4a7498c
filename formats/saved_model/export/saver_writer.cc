#include "formats/saved_model/export/saver_writer.h"

#include <headrace/dtype_sets.h>

#include "core/dispatch.h"
#include "formats/graph_def/attr_proto.h"

namespace headrace {

SaverWriter::SaverWriter(Graph& graph, proto::MetaGraphDef& meta_graph)
    : graph_(graph), meta_graph_(meta_graph), restore_(free_name("saver/RestoreV2")) {}

std::string SaverWriter::free_name(const std::string& base) {
  std::string name = graph_.unique_name(base);
  while (!names_.insert(name).second)
    name = graph_.unique_name(fmt::format("{}_{}", name, names_.size()));
  return name;
}

std::string SaverWriter::add_node(const std::string& name, const std::string& op,
                                  const std::vector<std::string>& inputs, const Attrs& attrs) {
  proto::NodeDef& node = *meta_graph_.mutable_graph_def()->add_node();
  node.set_name(op == "RestoreV2" ? name : free_name(name));
  node.set_op(op);
  for (const std::string& input : inputs) node.add_input(input);
  Allowance spells_all_out(0);
  write_attrs(attrs, *node.mutable_attr(), spells_all_out);
  return node.name();
}

std::string SaverWriter::add_constant(const std::string& name, const Tensor& value) {
  return add_node(name, "Const", {}, {{"dtype", value.dtype()}, {"value", value}});
}

std::string SaverWriter::add_assignment(const Node& variable, const std::string& value) {
  const bool is_ref = variable.outputs[0].is_ref;
  return add_node(
      "saver/assign/" + variable.name, is_ref ? "Assign" : "AssignVariableOp",
      {variable.name, value},
      {{is_ref ? "T" : "dtype", variable.attr<DType>("dtype")}, {"validate_shape", false}});
}

std::string SaverWriter::add_entry(const CheckpointPlace& place, const std::string& value,
                                   DType dtype) {
  keys_.push_back(place.key);
  slice_specs_.push_back(place.slice_spec);
  saved_values_.push_back(value);
  dtypes_.push_back(dtype);
  return fmt::format("{}:{}", restore_, keys_.size() - 1);
}

proto::MetaGraphDef::CollectionEntry::Collection& SaverWriter::collection(const std::string& name) {
  for (auto& entry : *meta_graph_.mutable_collection_def()) {
    if (entry.key() == name) return *entry.mutable_value();
  }
  auto& entry = *meta_graph_.add_collection_def();
  entry.set_key(name);
  return *entry.mutable_value();
}

void SaverWriter::add_variable(const Node& variable, const CheckpointPlace& place, bool is_listed) {
  const DType dtype = variable.attr<DType>("dtype");
  const bool is_ref = variable.outputs[0].is_ref;
  std::string read = "saver/read/" + variable.name;
  // Loading keeps a saver's reads, so an earlier saving may have left this one.
  const Node* known = graph_.find(read);
  if (!known || known->op != "ReadVariableOp" || known->inputs[0].node != &variable) {
    read = add_node(read, is_ref ? "Identity" : "ReadVariableOp", {variable.name},
                    {{is_ref ? "T" : "dtype", dtype}});
  }
  const std::string assignment = add_assignment(variable, add_entry(place, read, dtype));
  restorers_.push_back("^" + assignment);
  if (!is_listed) return;
  proto::VariableDef record;
  record.set_variable_name(variable.name + ":0");
  record.set_initializer_name(assignment);
  record.set_snapshot_name(read + ":0");
  record.set_is_resource(!is_ref);
  record.set_trainable(contains(kFloats | kHalves, dtype));
  collection("variables").mutable_bytes_list()->add_value(record.SerializeAsString());
  if (record.trainable())
    collection("trainable_variables").mutable_bytes_list()->add_value(record.SerializeAsString());
}

void SaverWriter::add_table(const Node& table, const TablePlaces& places) {
  const std::string suffix = table.outputs[0].is_ref ? "" : "V2";
  const DType key_dtype = table.attr<DType>("key_dtype");
  const DType value_dtype = table.attr<DType>("value_dtype");
  const std::string entries =
      add_node("saver/export/" + table.name, "LookupTableExport" + suffix, {table.name},
               {{"Tkeys", key_dtype}, {"Tvalues", value_dtype}});
  const std::string keys = add_entry({places.keys}, entries, key_dtype);
  const std::string values = add_entry({places.values}, entries + ":1", value_dtype);
  restorers_.push_back("^" + add_node("saver/import/" + table.name, "LookupTableImport" + suffix,
                                      {table.name, keys, values},
                                      {{"Tin", key_dtype}, {"Tout", value_dtype}}));
}

void SaverWriter::add_asset(const Node& variable, const std::string& filename) {
  const std::string path = add_constant("saver/asset", Tensor::scalar(filename));
  proto::AssetFileDef& asset = *meta_graph_.add_asset_file_def();
  asset.mutable_tensor_info()->set_name(path + ":0");
  asset.set_filename(filename);
  initializers_.push_back("^" + add_assignment(variable, path));
}

void SaverWriter::finish() {
  if (!initializers_.empty()) {
    const std::string init_op = add_node("saver/init_assets", "NoOp", initializers_);
    collection("saved_model_main_op").mutable_node_list()->add_value(init_op);
  }
  if (keys_.empty()) return;
  const std::string prefix = add_node("saver/filename", "Placeholder", {},
                                      {{"dtype", DType::kString}, {"shape", Shape::unknown()}});
  std::vector inputs = {prefix, add_constant("saver/keys", Tensor::of(keys_)),
                        add_constant("saver/slices", Tensor::of(slice_specs_))};
  add_node(restore_, "RestoreV2", inputs, {{"dtypes", dtypes_}});
  inputs.insert(inputs.end(), saved_values_.begin(), saved_values_.end());
  const std::string save = add_node("saver/SaveV2", "SaveV2", inputs, {{"dtypes", dtypes_}});
  auto& saver = *meta_graph_.mutable_saver_def();
  saver.set_filename_tensor_name(prefix + ":0");
  saver.set_save_tensor_name(
      add_node("saver/saved", "Identity", {prefix, "^" + save}, {{"T", DType::kString}}) + ":0");
  saver.set_restore_op_name(add_node("saver/restore_all", "NoOp", restorers_));
  saver.set_version(proto::MetaGraphDef::Saver::V2);
}

}  // namespace headrace
