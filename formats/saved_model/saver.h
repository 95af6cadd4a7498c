#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "formats/allowance.h"
#include "formats/saved_model/source.h"
#include "graph/initial_values.h"

// The nodes with which TensorFlow would save and restore a graph's variables and tables.
namespace headrace {

Type declared_type_of(const Node& variable);

/// The tensor that `read` takes from under this key of a checkpoint, or the reason why no tensor
/// can hold it. Throws unless it fits the variable.
Attr checked_value(const Node& variable, const std::string& key,
                   const std::function<Tensor()>& read);

struct RestoredTable {
  const Node* table;  // of the main graph, or of a function
  Tensor keys = {};
  Tensor values = {};
  std::string why_lost = {};  // if those could not be had
};

struct RestoredState {
  InitialValues variables;
  std::vector<RestoredTable> tables = {};
  CheckpointLayout layout = {};  // without its other entries
};

/// What running `restore` would give to variables and tables, from the SavedModel's `variables`
/// folder.
RestoredState restored_state(const Module& module, const Node& restore,
                             const std::filesystem::path& folder, Allowance& allowance);

/// Adds nodes that give the tables their contents, and returns the name of one that runs them all.
std::string add_table_imports(Graph& graph, const std::vector<RestoredTable>& tables);

/// Erases `roots`, and the nodes and functions that serve only them. Variables, their reads
/// and the nodes named in `kept` stay.
void erase_saver(Module& module, const std::set<std::string>& roots,
                 const std::set<std::string>& kept);

}  // namespace headrace
