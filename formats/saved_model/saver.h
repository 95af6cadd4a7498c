#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "formats/allowance.h"
#include "graph/initial_values.h"

// The nodes with which TensorFlow would save and restore a graph's variables.
namespace headrace {

Type declared_type_of(const Node& variable);

/// The tensor that `read` takes from under this key of a checkpoint, or the reason why no tensor
/// can hold it. Throws unless it fits the variable.
Attr checked_value(const Node& variable, const std::string& key,
                   const std::function<Tensor()>& read);

/// What running `restore` would assign to each variable, given the SavedModel's `variables` folder.
InitialValues restored_values(const Module& module, const Node& restore,
                              const std::filesystem::path& folder, Allowance& allowance);

/// Erases `roots`, and the nodes and functions that serve only them. Variables, their reads
/// and the nodes named in `kept` stay.
void erase_saver(Module& module, const std::set<std::string>& roots,
                 const std::set<std::string>& kept);

}  // namespace headrace
