#include "formats/saved_model/saved_model_reader.h"

#include <fstream>
#include <sstream>

#include <fmt/ranges.h>

#include "formats/files/files.h"
#include "formats/graph_def/attr_proto.h"
#include "formats/graph_def/messages.h"
#include "formats/graph_def/variable_starter.h"
#include "formats/saved_model/named_variables.h"
#include "formats/saved_model/saved_model.pb.h"
#include "formats/saved_model/saver.h"
#include "formats/saved_model/twin_variables.h"

namespace headrace {
namespace {

constexpr const char* kInitSignature = "__saved_model_init_op";

/// Frozen graphs are often given a SavedModel's file name. They start with a node.
bool starts_as_graph_def(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (path.extension() == ".pb") return file.get() == '\n';
  constexpr std::size_t kMostPreambleBytes = 1 << 20;
  std::string beginning(kMostPreambleBytes, '\0');
  beginning.resize(file.read(beginning.data(), std::ssize(beginning)).gcount());
  std::istringstream lines(beginning);
  for (std::string line; std::getline(lines, line);) {
    // Skips a byte-order mark, spaces and comments.
    const std::size_t start = line.find_first_not_of("\xEF\xBB\xBF \t\r");
    if (start != std::string::npos && line[start] != '#')
      return line.compare(start, 4, "node") == 0;
  }
  return false;
}

/// Empty if the path is not a SavedModel's.
std::filesystem::path saved_model_file(const std::filesystem::path& path) {
  std::error_code ignored;
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (exists(path / name, ignored)) return path / name;
    if (path.filename() == name && !starts_as_graph_def(path)) return path;
  }
  return {};
}

std::set<std::string> tags_of(const proto::MetaGraphDef& meta_graph) {
  return {meta_graph.meta_info_def().tags().begin(), meta_graph.meta_info_def().tags().end()};
}

proto::MetaGraphDef& choose_meta_graph(proto::SavedModel& message,
                                       const std::vector<std::string>& tags) {
  if (message.meta_graphs().empty())
    reject("it has no meta graph: it is empty, or not a SavedModel");
  if (tags.empty() && message.meta_graphs_size() == 1) return *message.mutable_meta_graphs(0);
  std::set<std::string> wanted(tags.begin(), tags.end());
  if (wanted.empty()) wanted.emplace("serve");
  std::vector<std::string> choices;
  proto::MetaGraphDef* untagged = nullptr;  // as a Hub module's graph for inference is
  for (proto::MetaGraphDef& meta_graph : *message.mutable_meta_graphs()) {
    if (tags_of(meta_graph) == wanted) return meta_graph;
    if (tags_of(meta_graph).empty()) untagged = &meta_graph;
    choices.push_back(fmt::format("'{}'", fmt::join(tags_of(meta_graph), ",")));
  }
  if (tags.empty() && untagged) return *untagged;
  fail(ErrorCode::kNotFound, "no meta graph has the tags '{}'; it has {}", fmt::join(wanted, ","),
       fmt::join(choices, ", "));
}

/// A sparse or composite tensor gives an entry for each of its components.
void add_signature_entries(const std::string& name, const proto::TensorInfo& info,
                           std::vector<SignatureDef::Entry>& entries) {
  constexpr int kRefOffset = proto::DT_FLOAT_REF - proto::DT_FLOAT;
  const DType dtype = read_dtype(info.dtype() % kRefOffset);
  if (info.has_coo_sparse()) {
    const auto& sparse = info.coo_sparse();
    entries.push_back(
        {name + ".indices", sparse.indices_tensor_name(), {DType::kInt64, Shape::of_rank(2)}});
    entries.push_back({name + ".values", sparse.values_tensor_name(), {dtype, Shape::of_rank(1)}});
    entries.push_back({name + ".dense_shape",
                       sparse.dense_shape_tensor_name(),
                       {DType::kInt64, Shape::of_rank(1)}});
  } else if (info.has_composite_tensor()) {
    int index = 0;
    for (const proto::TensorInfo& component : info.composite_tensor().components())
      add_signature_entries(fmt::format("{}.{}", name, index++), component, entries);
  } else {
    const Shape shape =
        info.has_tensor_shape() ? read_shape(info.tensor_shape()) : Shape::unknown();
    entries.push_back({name, info.name(), {dtype, shape}});
  }
}

std::map<std::string, SignatureDef> read_signatures(const proto::MetaGraphDef& meta_graph) {
  const auto read_entries = [](const auto& messages) {
    std::vector<SignatureDef::Entry> entries;
    for (const auto& entry : messages) add_signature_entries(entry.key(), entry.value(), entries);
    std::ranges::sort(entries, {}, &SignatureDef::Entry::name);
    return entries;
  };
  std::map<std::string, SignatureDef> signatures;
  for (const auto& entry : meta_graph.signature_def()) {
    signatures[entry.key()] = {read_entries(entry.value().inputs()),
                               read_entries(entry.value().outputs())};
  }
  return signatures;
}

const auto& collection_named(const proto::MetaGraphDef& meta_graph, std::string_view name) {
  for (const auto& entry : meta_graph.collection_def()) {
    if (entry.key() == name) return entry.value();
  }
  return proto::MetaGraphDef::CollectionEntry::Collection::default_instance();
}

/// TensorFlow has named it in three ways over the years. The newest is a signature, which goes.
std::string take_init_op(const proto::MetaGraphDef& meta_graph, SavedModel& model) {
  const auto signature = model.signatures.extract(kInitSignature);
  if (signature && !signature.mapped().outputs.empty()) return signature.mapped().outputs[0].tensor;
  for (const char* name : {"saved_model_main_op", "legacy_init_op"}) {
    const auto& nodes = collection_named(meta_graph, name).node_list().value();
    if (!nodes.empty()) return nodes[0];
  }
  return "";
}

std::map<std::string, Tensor> asset_paths(const proto::MetaGraphDef& meta_graph,
                                          const std::filesystem::path& folder) {
  std::map<std::string, Tensor> paths;
  const auto add = [&](const proto::AssetFileDef& asset) {
    paths[asset.tensor_info().name()] =
        Tensor::scalar((folder / "assets" / asset.filename()).string());
  };
  for (const proto::AssetFileDef& asset : meta_graph.asset_file_def()) add(asset);
  for (const auto& any : collection_named(meta_graph, "saved_model_assets").any_list().value()) {
    proto::AssetFileDef asset;
    if (!asset.ParseFromString(any.value())) reject("its list of assets is damaged");
    add(asset);
  }
  return paths;
}

std::string node_of_tensor(const std::string& tensor) {
  return std::string(parse_tensor_name(tensor).node);
}

/// Throws if the graph lacks one.
std::set<std::string> nodes_named_by(const RestoredModel& restored) {
  std::set<std::string> names;
  const auto add = [&](const std::string& role, const std::string& tensor) {
    if (!restored.model.module.graph.find(node_of_tensor(tensor)))
      fail(ErrorCode::kNotFound, "{} names '{}', which the graph does not have", role, tensor);
    names.insert(node_of_tensor(tensor));
  };
  for (const auto& [name, signature] : restored.model.signatures) {
    for (const auto* entries : {&signature.inputs, &signature.outputs}) {
      for (const auto& entry : *entries) add(fmt::format("signature '{}'", name), entry.tensor);
    }
  }
  for (const auto& asset : restored.assets) add("an asset", asset.first);
  if (!restored.init_op.empty()) add("its init op", restored.init_op);
  return names;
}

/// `tf.saved_model.load` refuses the slots of Keras 2's optimizers, and an output that is a ref.
bool suits_tensorflow_2(const proto::MetaGraphDef& meta_graph, const SavedModel& model) {
  for (const auto& object : meta_graph.object_graph_def().nodes()) {
    if (!object.slot_variables().empty()) return false;
  }
  const auto is_ref = [&](const SignatureDef::Entry& output) {
    const std::vector<Type>& types = model.module.graph.node(node_of_tensor(output.tensor)).outputs;
    return !types.empty() && types[0].is_ref;
  };
  return std::ranges::none_of(model.signatures, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.outputs, is_ref);
  });
}

}  // namespace

bool SavedModel::has_default_signature() const {
  return signatures.size() == 1 || signatures.contains(kServingSignature);
}

const SignatureDef& SavedModel::signature(const std::string& name) const {
  if (name.empty() && signatures.size() == 1) return signatures.begin()->second;
  const std::string wanted = name.empty() ? kServingSignature : name;
  if (signatures.contains(wanted)) return signatures.at(wanted);
  std::vector<std::string> names;
  names.reserve(signatures.size());
  for (const auto& entry : signatures) names.push_back(entry.first);
  fail(ErrorCode::kNotFound, "no signature is named '{}'; it has {}{}", wanted,
       names.empty() ? "none" : "", fmt::join(names, ", "));
}

bool is_saved_model(const std::filesystem::path& path) { return !saved_model_file(path).empty(); }

RestoredModel read_saved_model(const std::filesystem::path& path,
                               const std::vector<std::string>& tags, const OpRegistry& ops,
                               Allowance allowance) {
  const std::filesystem::path file = saved_model_file(path);
  if (file.empty())
    fail(ErrorCode::kNotFound, "not a SavedModel: there is no saved_model.pb or saved_model.pbtxt");
  const std::filesystem::path folder = absolute(file).parent_path();
  google::protobuf::Arena arena;
  auto& message = *proto::SavedModel::default_instance().New(&arena);
  SavedModelSource source{folder};
  std::string bytes = read_message_file(file, "SavedModel");
  if (bytes.size() <= SavedModelSource::kMostKeptBytes) source.files[file.filename()] = bytes;
  parse_message(std::move(bytes), file.extension() == ".pbtxt", "SavedModel", message);
  proto::MetaGraphDef& meta_graph = choose_meta_graph(message, tags);

  RestoredModel restored{{read_graph_def(*meta_graph.mutable_graph_def(), ops, allowance),
                          read_signatures(meta_graph)}};
  Module& module = restored.model.module;
  std::ranges::copy(tags_of(meta_graph), std::back_inserter(restored.model.tags));
  restored.init_op = take_init_op(meta_graph, restored.model);
  restored.assets = asset_paths(meta_graph, folder);
  std::set<std::string> named = nodes_named_by(restored);
  verify(module);
  fold_variable_starter(module);
  source.has_unread_parts = message.meta_graphs_size() > 1 || meta_graph.has_object_graph_def();
  for (const auto& entry : meta_graph.signature_def())
    source.method_names[entry.key()] = entry.value().method_name();
  const std::string restore = node_of_tensor(meta_graph.saver_def().restore_op_name());
  RestoredState state =
      restore.empty()
          ? state_by_name(module.graph, folder / "variables", allowance)
          : restored_state(module, module.graph.node(restore), folder / "variables", allowance);
  join_twin_variables(meta_graph.object_graph_def(), folder / "variables", module.graph, state);
  // The files are written again only if TensorFlow would then load them, with their variables.
  if ((restore.empty() && !state.variables.empty()) ||
      !suits_tensorflow_2(meta_graph, restored.model))
    source.files.clear();
  source.layout = std::move(state.layout);
  source.note_other_files(!restore.empty());
  if (!state.tables.empty()) {
    restored.table_imports = add_table_imports(module.graph, state.tables);
    named.insert(restored.table_imports);
  }
  if (!restore.empty())
    erase_saver(module, {restore, node_of_tensor(meta_graph.saver_def().save_tensor_name())},
                named);
  set_initial_values(module, state.variables);
  restored.source = std::move(source);
  return restored;
}

}  // namespace headrace
