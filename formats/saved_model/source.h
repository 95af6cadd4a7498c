#pragma once

#include <optional>

#include <headrace/saved_model.h>

#include "formats/saved_model/checkpoint.h"

namespace headrace {

inline constexpr const char* kServingSignature = "serving_default";

struct CheckpointPlace {
  std::string key;
  std::string slice_spec = {};  // empty for a whole tensor
  auto operator<=>(const CheckpointPlace& other) const = default;
};

/// The checkpoint keys of a table's keys and of its values.
struct TablePlaces {
  std::string keys;
  std::string values;
  auto operator<=>(const TablePlaces& other) const = default;
};

/// What goes where in a checkpoint.
struct CheckpointLayout {
  std::map<CheckpointPlace, std::string> variables;  // to `variable_key`
  std::map<TablePlaces, std::string> tables;         // to `table_key`
  /// What the graph does not restore, such as TensorFlow's record of its objects. It is passed on.
  std::shared_ptr<const std::map<std::string, RawEntry>> other_entries;

  /// Those of `variables` and `tables`.
  std::set<std::string> keys() const;
};

/// What a model keeps of its folder in order to be saved again. Only assets are read from there
/// later, so the rest may change or go.
struct SavedModelSource {
  /// A larger file is mostly constants, which would be in memory twice.
  static constexpr std::size_t kMostKeptBytes = std::size_t{64} << 20;

  /// Reads what `layout` and `files` still lack. Nothing that is wrong with those keeps a model
  /// from loading.
  void note_other_files(bool needs_checkpoint);
  /// Opens none of them.
  void note_assets(const std::map<std::string, Tensor>& paths);
  /// Relative to `folder`: the assets that are there now, and `needed_files`.
  std::set<std::filesystem::path> asset_files() const;
  /// For a graph that passes have made from the model, which need not hold on to the original.
  std::shared_ptr<const SavedModelSource> for_derived_graph() const;
  /// Whether the model is still just what `files` describe.
  bool describes(const SavedModel& model) const;
  /// The name of the asset whose path this is, if any.
  std::optional<std::string> asset_named_by(const Tensor& path) const;

  std::filesystem::path folder;  // absolute
  CheckpointLayout layout = {};
  std::set<std::filesystem::path> needed_files = {};  // the named assets that were there on loading
  std::map<std::string, Tensor> assets = {};          // as in RestoredModel, with the next two
  std::string init_op = {};
  std::string table_imports = {};
  std::vector<std::string> tags = {};
  std::map<std::string, std::string> method_names = {};  // by signature
  bool has_unread_parts = false;  // other meta graphs, or TensorFlow 2's objects
  bool is_derived = false;

  /// By name, the files that describe the model; none if they cannot serve again.
  std::map<std::string, std::string> files = {};
  std::optional<SavedModel> loaded = {};  // from those
};

}  // namespace headrace
