#pragma once

#include <headrace/saved_model.h>

// Where a SavedModel may be written.
namespace headrace {

/// Whether a path that may name a graph file or a SavedModel names the latter: it ends in a slash,
/// has no extension, or is a folder with one that no graph file has.
bool names_folder(const std::filesystem::path& path);

/// Throws unless the model may be written there. `may_be_source` allows the folder that it was
/// loaded from.
void check_saved_model_target(const SavedModel& model, const std::filesystem::path& folder,
                              bool may_be_source);

}  // namespace headrace
