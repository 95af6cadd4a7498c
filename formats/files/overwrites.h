#pragma once

#include <filesystem>

#include <headrace/graph.h>

// Refusing an output path that would destroy what is being read, however either path is spelled.
namespace headrace {

/// Throws if `output` is the file `input`, or belongs to the SavedModel that `input` names.
void check_spares_input(const std::filesystem::path& output, const std::filesystem::path& input);

/// Throws if the module reads files, and names `output` in a constant. If a run then reads it under
/// a computed name, writing it throws.
void check_spares_data(const std::filesystem::path& output, const Module& module);

/// Whether both paths mean one graph file in one format, which loses nothing by being rewritten.
bool rewrites_graph_file(const std::filesystem::path& output, const std::filesystem::path& input);

}  // namespace headrace
