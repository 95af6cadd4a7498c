#pragma once

#include "formats/saved_model/export/checkpoint_writer.h"
#include "formats/saved_model/saved_model.pb.h"

namespace headrace {

/// Adds to a meta graph the nodes and records by which TensorFlow saves and restores it, as those
/// of `tf.compat.v1.train.Saver` are.
class SaverWriter {
 public:
  /// `graph` is what the meta graph holds. It is only asked for free names.
  SaverWriter(Graph& graph, proto::MetaGraphDef& meta_graph);

  /// A listed variable becomes a `tf.Variable` of the loaded model.
  void add_variable(const Node& variable, const CheckpointPlace& place, bool is_listed);
  void add_table(const Node& table, const TablePlaces& places);
  /// Has the init op give the variable the asset's path.
  void add_asset(const Node& variable, const std::string& filename);
  void finish();

 private:
  std::string free_name(const std::string& base);
  std::string add_node(const std::string& name, const std::string& op,
                       const std::vector<std::string>& inputs, const Attrs& attrs = {});
  std::string add_constant(const std::string& name, const Tensor& value);
  std::string add_assignment(const Node& variable, const std::string& value);
  /// Has `value` saved there, and returns the tensor that restoring gives.
  std::string add_entry(const CheckpointPlace& place, const std::string& value, DType dtype);
  proto::MetaGraphDef::CollectionEntry::Collection& collection(const std::string& name);

  Graph& graph_;
  proto::MetaGraphDef& meta_graph_;
  std::set<std::string> names_;
  std::string restore_;
  std::vector<std::string> keys_;  // these four by entry
  std::vector<std::string> slice_specs_;
  std::vector<std::string> saved_values_;
  std::vector<DType> dtypes_;
  std::vector<std::string> restorers_;  // these two as control inputs
  std::vector<std::string> initializers_;
};

}  // namespace headrace
