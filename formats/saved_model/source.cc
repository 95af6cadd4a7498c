#include "formats/saved_model/source.h"

#include "formats/files/files.h"

namespace headrace {
namespace {

bool has_same_nodes(const Graph& a, const Graph& b) {
  const auto is_same_value = [](const Value& x, const Value& y) {
    return x.port == y.port && x.node->name == y.node->name;
  };
  return a.size() == b.size() && std::ranges::all_of(a.nodes(), [&](const Node* node) {
           const Node* other = b.find(node->name);
           return other && other->op == node->op && other->attrs == node->attrs &&
                  std::ranges::equal(node->inputs, other->inputs, is_same_value) &&
                  std::ranges::equal(a.control_inputs(*node), b.control_inputs(*other), {},
                                     &Node::name, &Node::name);
         });
}

bool has_same_entries(const SignatureDef& a, const SignatureDef& b) {
  const auto is_same = [](const SignatureDef::Entry& x, const SignatureDef::Entry& y) {
    return x.name == y.name && parse_tensor_name(x.tensor) == parse_tensor_name(y.tensor);
  };
  return std::ranges::equal(a.inputs, b.inputs, is_same) &&
         std::ranges::equal(a.outputs, b.outputs, is_same);
}

}  // namespace

std::set<std::string> CheckpointLayout::keys() const {
  std::set<std::string> all;
  for (const auto& entry : variables) all.insert(entry.first.key);
  for (const auto& entry : tables) all.insert({entry.first.keys, entry.first.values});
  return all;
}

void SavedModelSource::note_other_files(bool needs_checkpoint) {
  std::error_code error;
  const bool is_whole = succeeds([&] {
    if (is_regular_file(folder / "variables/variables.index", error)) {
      Allowance allowance;
      layout.other_entries = std::make_shared<std::map<std::string, RawEntry>>(
          Checkpoint(folder / "variables/variables", allowance).entries_without(layout.keys()));
    }
    for (const char* name : {"keras_metadata.pb", "tfhub_module.pb"}) {
      if (!files.empty() && file_size(folder / name, error) <= kMostKeptBytes)
        files[name] = read_file(folder / name);
    }
  });
  if (!is_whole || (needs_checkpoint && !layout.other_entries)) files.clear();
}

void SavedModelSource::note_assets(const std::map<std::string, Tensor>& paths) {
  assets = paths;
  for (const auto& asset : assets) {
    const std::filesystem::path path = asset.second.values<std::string>()[0];
    const std::filesystem::path name = path.lexically_relative(folder).lexically_normal();
    if (std::error_code ignored;
        name.string().starts_with("assets/") && is_regular_file(path, ignored))
      needed_files.insert(name);
  }
}

std::set<std::filesystem::path> SavedModelSource::asset_files() const {
  std::set<std::filesystem::path> names = needed_files;
  std::error_code error;
  for (const char* name : {"assets", "assets.extra"}) {
    std::filesystem::recursive_directory_iterator entry(folder / name, error);
    for (; !error && entry != end(entry); entry.increment(error)) {
      if (std::error_code ignored; entry->is_regular_file(ignored))
        names.insert(entry->path().lexically_relative(folder));
    }
  }
  return names;
}

std::shared_ptr<const SavedModelSource> SavedModelSource::for_derived_graph() const {
  return std::make_shared<SavedModelSource>(SavedModelSource{folder, layout, needed_files, assets,
                                                             init_op, table_imports, tags,
                                                             method_names, has_unread_parts, true});
}

bool SavedModelSource::describes(const SavedModel& model) const {
  const auto is_same_function = [](const auto& a, const auto& b) {
    return a.first == b.first && has_same_nodes(a.second.body, b.second.body);
  };
  const auto is_same_signature = [](const auto& a, const auto& b) {
    return a.first == b.first && has_same_entries(a.second, b.second);
  };
  return loaded && model.tags == tags &&
         std::ranges::equal(model.signatures, loaded->signatures, is_same_signature) &&
         has_same_nodes(model.module.graph, loaded->module.graph) &&
         std::ranges::equal(model.module.functions, loaded->module.functions, is_same_function);
}

std::optional<std::string> SavedModelSource::asset_named_by(const Tensor& path) const {
  if (path.dtype() != DType::kString || path.rank() != 0 ||
      std::ranges::none_of(assets, [&](const auto& asset) { return asset.second == path; }))
    return std::nullopt;
  const std::string prefix = folder / "assets" / "";
  const std::string& text = path.values<std::string>()[0];
  return text.starts_with(prefix) ? text.substr(prefix.size()) : text;
}

}  // namespace headrace
