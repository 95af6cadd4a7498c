#include <headrace/formats.h>

#include "core/process/graph_work.h"
#include "formats/files/files.h"
#include "formats/saved_model/saved_model_reader.h"
#include "session/saved_model/init_op.h"

// Loading ends here and not in formats/, since a SavedModel's init op needs kernels to run.
namespace headrace {

SavedModel load_saved_model(const std::filesystem::path& path, const std::vector<std::string>& tags,
                            const OpRegistry& ops) {
  const GraphWork work;
  return with_file(path, [&] {
    RestoredModel restored = read_saved_model(path, tags, ops);
    if (!restored.table_imports.empty()) apply_table_imports(restored);
    try {
      if (!restored.init_op.empty()) apply_init_op(restored);
    } catch (...) {
      rethrow_in("its init op");
    }
    SavedModelSource& source = restored.source;
    source.init_op = restored.init_op;
    source.table_imports = restored.table_imports;
    source.note_assets(restored.assets);
    source.tags = restored.model.tags;
    if (!source.files.empty()) source.loaded = restored.model;
    restored.model.source = std::make_shared<SavedModelSource>(std::move(source));
    return std::move(restored.model);
  });
}

Module load_module(const std::filesystem::path& path, const OpRegistry& ops) {
  return is_saved_model(path) ? load_saved_model(path, {}, ops).module : read_graph_file(path, ops);
}

}  // namespace headrace
