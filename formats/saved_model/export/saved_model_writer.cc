#include "formats/saved_model/export/saved_model_writer.h"

#include <headrace/variables.h>

#include "core/process/graph_work.h"
#include "formats/common_ops.h"
#include "formats/graph_def/attr_proto.h"
#include "formats/graph_def/messages.h"
#include "formats/saved_model/export/default_signature.h"
#include "formats/saved_model/export/saver_writer.h"
#include "formats/saved_model/export/standalone_graph.h"

namespace headrace {
namespace {

/// The source's places for what is still in the graph, and for the rest a key after its name.
CheckpointLayout layout_for(const StandaloneGraph& graph, const SavedModelSource* source) {
  CheckpointLayout layout = source ? source->layout : CheckpointLayout();
  std::set<std::string> taken = layout.keys();
  taken.emplace();
  std::erase_if(layout.variables,
                [&](const auto& entry) { return !graph.variables.contains(entry.second); });
  std::erase_if(layout.tables,
                [&](const auto& entry) { return !graph.tables.contains(entry.second); });
  const auto free_key = [&](std::string key) {
    while (!taken.insert(key).second) key += '_';
    return key;
  };
  std::map<std::string, std::string> variables = graph.variables;
  for (const auto& entry : layout.variables) variables.erase(entry.second);
  for (const auto& entry : variables) layout.variables[{free_key(entry.first)}] = entry.first;
  std::map<std::string, std::string> tables = graph.tables;
  for (const auto& entry : layout.tables) tables.erase(entry.second);
  for (const auto& [key, node] : tables)
    layout.tables[{free_key(node + "-keys"), free_key(node + "-values")}] = key;
  return layout;
}

/// Finds nodes by the names that they had before `give_tensorflow_names`.
class RenamedGraph {
 public:
  explicit RenamedGraph(Module& module) {
    for (const Node* node : module.graph.nodes()) nodes_[node->name] = node;
    give_tensorflow_names(module);
  }

  const Node& node(std::string_view name) const {
    const auto found = nodes_.find(name);
    if (found == nodes_.end()) fail(ErrorCode::kNotFound, "the graph has no node '{}'", name);
    return *found->second;
  }

  void describe(const std::string& tensor, proto::TensorInfo& info) const {
    const auto [name, port] =
        nodes_.contains(tensor) ? TensorName{tensor} : parse_tensor_name(tensor);
    const Node& found = node(name);
    if (found.outputs.empty()) {
      info.set_name(found.name);
      return write_shape(Shape::unknown(), *info.mutable_tensor_shape());
    }
    const Type& type = found.output(port).type();
    info.set_name(fmt::format("{}:{}", found.name, port));
    if (type.dtype != DType::kUnknown) info.set_dtype(static_cast<proto::DataType>(type.dtype));
    write_shape(type.shape, *info.mutable_tensor_shape());
  }

 private:
  std::map<std::string, const Node*, std::less<>> nodes_;
};

/// The model's signatures, as TensorFlow 2 can make functions of them. `graph` is to be written.
std::map<std::string, SignatureDef> callable_signatures(const SavedModel& model, Graph& graph) {
  std::map<std::string, SignatureDef> signatures = model.signatures;
  if (signatures.empty()) {
    SignatureDef made = default_signature(model.module);
    if (!made.outputs.empty()) signatures[kServingSignature] = std::move(made);
  }
  for (auto& [name, signature] : signatures) {
    try {
      add_missing_inputs(graph, signature);
    } catch (...) {
      rethrow_in(fmt::format("signature '{}'", name));
    }
    for (SignatureDef::Entry& output : signature.outputs) {
      const Node& node = graph.node(graph.locate(output.tensor).node);
      if (node.outputs.empty() || !node.outputs[0].is_ref) continue;
      output.tensor =
          graph.add({"Identity", {node.output()}, {}, graph.unique_name(node.name + "/value")})
              .name;
    }
  }
  return signatures;
}

void write_signatures(const std::map<std::string, SignatureDef>& signatures,
                      const SavedModelSource* source, const RenamedGraph& graph,
                      proto::MetaGraphDef& meta_graph) {
  const auto write_entries = [&](const std::vector<SignatureDef::Entry>& entries, auto& messages) {
    for (const SignatureDef::Entry& entry : entries) {
      auto& message = *messages.Add();
      message.set_key(entry.name);
      graph.describe(entry.tensor, *message.mutable_value());
    }
  };
  for (const auto& [name, signature] : signatures) {
    auto& entry = *meta_graph.add_signature_def();
    entry.set_key(name);
    write_entries(signature.inputs, *entry.mutable_value()->mutable_inputs());
    write_entries(signature.outputs, *entry.mutable_value()->mutable_outputs());
    entry.mutable_value()->set_method_name(source && source->method_names.contains(name)
                                               ? source->method_names.at(name)
                                               : "tensorflow/serving/predict");
  }
}

/// Returns the bytes of `saved_model.pb`, and fills in where its saver looks for what.
std::string rebuilt_message(const SavedModel& model, const SavedState& state,
                            CheckpointLayout& layout) {
  const GraphWork work;
  StandaloneGraph standalone(model, state);
  layout = layout_for(standalone, model.source.get());
  const auto signatures = callable_signatures(model, standalone.module.graph);
  Module module = in_common_ops(std::move(standalone.module));
  const RenamedGraph graph(module);
  proto::SavedModel message;
  message.set_saved_model_schema_version(1);
  proto::MetaGraphDef& meta_graph = *message.add_meta_graphs();
  for (const std::string& tag : model.tags) meta_graph.mutable_meta_info_def()->add_tags(tag);
  if (model.tags.empty()) meta_graph.mutable_meta_info_def()->add_tags("serve");
  Allowance allowance;
  write_graph_def(module, *meta_graph.mutable_graph_def(), allowance);
  write_signatures(signatures, model.source.get(), graph, meta_graph);

  SaverWriter saver(module.graph, meta_graph);
  // `tf.saved_model.load` gives a listed variable a new handle, which only the listed node gets.
  std::set<std::string> not_to_list = standalone.shared_variables;
  for (const auto& [place, key] : layout.variables) {
    saver.add_variable(graph.node(standalone.variables.at(key)), place,
                       not_to_list.insert(key).second);
  }
  for (const auto& [places, key] : layout.tables)
    saver.add_table(graph.node(standalone.tables.at(key)), places);
  for (const auto& [node, filename] : standalone.asset_variables)
    saver.add_asset(graph.node(node), filename);
  saver.finish();
  if (!std::in_range<int>(message.ByteSizeLong()))
    fail(ErrorCode::kResourceExhausted, "a SavedModel's graph must be under 2 GiB");
  return message.SerializeAsString();
}

void copy_assets(const SavedModelSource& source, PendingFolder& folder) {
  for (const std::filesystem::path& name : source.asset_files()) {
    const std::filesystem::path path = source.folder / name;
    folder.add(name, with_file("the asset " + path.string(), [&] { return read_file(path); }));
  }
}

}  // namespace

void write_as_loaded(const SavedModelSource& source, const SavedState& state,
                     const std::filesystem::path& folder) {
  PendingFolder pending(folder);
  for (const auto& [name, bytes] : source.files) pending.add(name, bytes);
  copy_assets(source, pending);
  write_checkpoint(source.layout, state, pending);
  pending.publish();
}

void write_rebuilt(const SavedModel& model, const SavedState& state,
                   const std::filesystem::path& folder) {
  CheckpointLayout layout;
  const std::string message = rebuilt_message(model, state, layout);
  PendingFolder pending(folder);
  pending.add("saved_model.pb", message);
  if (model.source) copy_assets(*model.source, pending);
  write_checkpoint(layout, state, pending);
  pending.publish();
}

}  // namespace headrace
