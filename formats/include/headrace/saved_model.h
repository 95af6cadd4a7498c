#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <headrace/graph.h>
#include <headrace/ops.h>

namespace headrace {

/// The names that a SavedModel gives to the inputs and outputs of one of its computations.
struct SignatureDef {
  struct Entry {
    std::string name;
    std::string tensor;  // in the graph; for an output, it may be a node that has none
    Type type;
  };
  std::vector<Entry> inputs;  // both sorted by name
  std::vector<Entry> outputs;
};

struct SavedModelSource;

/// One meta graph of a SavedModel. Its variables start, in every session, from the values that the
/// checkpoint and the init op gave them.
struct SavedModel {
  /// Throws with the names that there are. With no name: `serving_default`, or the only one.
  const SignatureDef& signature(const std::string& name = "") const;
  bool has_default_signature() const;

  Module module;
  std::map<std::string, SignatureDef> signatures = {};
  std::vector<std::string> tags = {};
  /// What saving needs of the folder that it was loaded from: checkpoint keys, assets and so on.
  std::shared_ptr<const SavedModelSource> source = {};
};

/// Whether this is a SavedModel's folder, or the `saved_model.pb` or `.pbtxt` in one.
bool is_saved_model(const std::filesystem::path& path);

/// Takes the meta graph that has exactly these tags; with none, the one tagged `serve` or the only
/// one. `load_module` gives the same module.
SavedModel load_saved_model(const std::filesystem::path& path,
                            const std::vector<std::string>& tags = {},
                            const OpRegistry& ops = op_registry());

/// Writes a SavedModel with the values from which a new session starts; `Session::save` writes a
/// session's. The folder appears whole or not at all. If it exists, it must be empty or hold only a
/// SavedModel, and not the model's own source. A model without signatures gets `serving_default`.
void save_saved_model(const SavedModel& model, const std::filesystem::path& folder);

}  // namespace headrace
