#pragma once

#include <filesystem>

#include <headrace/graph.h>

// Refusing an output path before the work starts: above all one that would destroy what is being
// read, however either path is spelled.
namespace headrace {

/// Throws unless the folder of the file `output` exists. The path may be empty.
void check_folder_exists(const std::filesystem::path& output);

/// Throws if `output` is the file `input`, or belongs to the SavedModel that `input` names.
void check_spares_input(const std::filesystem::path& output, const std::filesystem::path& input);

/// Remembers, for as long as the process lives, that a loaded model keeps weights in `file`.
void note_weights_file(const std::filesystem::path& model, const std::filesystem::path& file);

/// Throws if `file`, which is to hold the weights of `model`, holds those of another.
void check_spares_weights(const std::filesystem::path& file, const std::filesystem::path& model);

/// Throws if `output` holds the weights of a loaded model, or if the module reads files and names
/// it in a constant. If a run then reads it under a computed name, writing it throws.
void check_spares_data(const std::filesystem::path& output, const Module& module);

/// Whether both paths mean one graph file in one format, which loses nothing by being rewritten.
bool rewrites_graph_file(const std::filesystem::path& output, const std::filesystem::path& input);

}  // namespace headrace
