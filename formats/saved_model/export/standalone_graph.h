#pragma once

#include "formats/saved_model/export/checkpoint_writer.h"

namespace headrace {

/// A model's graph, with nothing in it that gives variables and tables their first contents, and
/// with no path into the folder that it came from.
struct StandaloneGraph {
  StandaloneGraph(const SavedModel& model, const SavedState& state);

  Module module;
  /// By key, the main graph's node for each variable and table that a saver is to restore.
  std::map<std::string, std::string> variables;
  std::map<std::string, std::string> tables;
  /// By key, those of the variables that several nodes declare.
  std::set<std::string> shared_variables;
  /// The nodes of the variables that are to hold an asset's path, each with the asset's name.
  std::map<std::string, std::string> asset_variables;
};

}  // namespace headrace
