#pragma once

#include <headrace/saved_model.h>

#include "formats/allowance.h"
#include "formats/saved_model/source.h"

namespace headrace {

/// A SavedModel whose variables are restored, and whose init op has yet to run.
struct RestoredModel {
  SavedModel model;
  std::string init_op = {};                   // empty if there is none
  std::map<std::string, Tensor> assets = {};  // their paths, as feeds for the init op
  std::string table_imports = {};  // likewise a node, which gives tables their saved contents
  SavedModelSource source = {};
};

RestoredModel read_saved_model(const std::filesystem::path& path,
                               const std::vector<std::string>& tags, const OpRegistry& ops,
                               Allowance allowance = Allowance());

/// A file that holds one graph, in the format that its extension gives.
Module read_graph_file(const std::filesystem::path& path, const OpRegistry& ops);

}  // namespace headrace
