#pragma once

#include "formats/files/pending_folder.h"
#include "formats/saved_model/source.h"

namespace headrace {

/// The contents of variables and tables.
struct SavedState {
  struct Table {
    Tensor keys;
    Tensor values;
  };
  std::map<std::string, Tensor> variables;  // by `variable_key`
  std::map<std::string, Table> tables;      // by `table_key`
};

/// Writes a SavedModel's `variables` folder, in one shard. The state must have all that the layout
/// names.
void write_checkpoint(const CheckpointLayout& layout, const SavedState& state,
                      PendingFolder& folder);

}  // namespace headrace
