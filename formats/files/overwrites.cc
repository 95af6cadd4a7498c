#include "formats/files/overwrites.h"

#include <mutex>
#include <set>

#include <headrace/analysis.h>
#include <headrace/saved_model.h>

#include "core/process/read_watch.h"
#include "formats/codecs.h"
#include "formats/files/files.h"
#include "graph/storage/census.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

/// A pipe or a terminal can be read and written at once.
bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return is_regular_file(a, ignored) && equivalent(a, b, ignored);
}

bool belongs_to_saved_model(const fs::path& output, const fs::path& folder) {
  std::error_code ignored;
  const fs::path target = absolute(behind_links(output));
  // The first two count even if they are not there yet, since either would hide the other.
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt", "fingerprint.pb",
                           "keras_metadata.pb", "tfhub_module.pb"}) {
    if (is_same_file(output, folder / name) ||
        (target.filename() == name && equivalent(target.parent_path(), folder, ignored)))
      return true;
  }
  for (const char* name : {"variables", "assets"}) {
    for (const auto& entry : fs::recursive_directory_iterator(folder / name, ignored)) {
      if (is_same_file(output, entry.path())) return true;
    }
  }
  return false;
}

bool reads_files(const OpDef& def) {
  return def.name == "ReadFile" || def.name == "MatchingFiles" ||
         std::ranges::count(def.inputs, "filenames", &ArgDef::name) > 0;
}

class WeightsFiles {
 public:
  static WeightsFiles& all() {
    static auto& files = *new WeightsFiles;
    return files;
  }

  void add(const fs::path& model, const fs::path& file) {
    const std::scoped_lock lock(mutex_);
    pairs_.emplace(absolute(model), absolute(file));
  }

  void check_unused(const fs::path& output, const fs::path& replaced_model) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [model, file] : pairs_) {
      if (std::error_code ignored; is_same_file(output, file) && exists(model, ignored) &&
                                   !is_same_file(model, replaced_model))
        reject("{}: writing it would destroy the weights of {}", output.string(), model.string());
    }
  }

 private:
  std::mutex mutex_;
  std::set<std::pair<fs::path, fs::path>> pairs_;
};

}  // namespace

void check_folder_exists(const fs::path& output) {
  if (std::error_code ignored;
      output.has_parent_path() && !is_directory(output.parent_path(), ignored))
    fail(ErrorCode::kIo, "cannot write {}: its folder does not exist", output.string());
}

void note_weights_file(const fs::path& model, const fs::path& file) {
  WeightsFiles::all().add(model, file);
}

void check_spares_weights(const fs::path& file, const fs::path& model) {
  WeightsFiles::all().check_unused(file, model);
  if (std::error_code ignored; exists(file, ignored) && !exists(model, ignored))
    reject("{} is in the way, and may hold the weights of a renamed model", file.string());
}

void check_spares_input(const fs::path& output, const fs::path& input) {
  std::error_code ignored;
  if (is_saved_model(input) &&
      belongs_to_saved_model(output,
                             is_directory(input, ignored) ? input : absolute(input).parent_path()))
    reject("{}: writing it would destroy the SavedModel {}", output.string(), input.string());
  if (is_same_file(output, input))
    reject("{}: writing it would destroy the input {}", output.string(), input.string());
}

void check_spares_data(const fs::path& output, const Module& module) {
  if (std::error_code ignored; !is_regular_file(output, ignored)) return;
  WeightsFiles::all().check_unused(output, {});
  bool has_reader = false;
  std::vector<const Tensor*> texts;
  for_each_called_graph(module, module.graph, false, [&](const Graph& graph) {
    has_reader = has_reader || Census::of(graph).has_op_that(reads_files);
    for (const Node* node : graph.nodes()) {
      const Tensor* value = node->op == "Const" ? node->output().constant() : nullptr;
      if (value && value->dtype() == DType::kString) texts.push_back(value);
    }
  });
  if (!has_reader) return;
  for (const Tensor* names : texts) {
    for (const std::string& name : names->values<std::string>()) {
      if (is_same_file(name, output))
        reject("{}: writing it would destroy {}, which the graph reads", output.string(), name);
    }
  }
  watch_for_reads(output);
}

bool rewrites_graph_file(const fs::path& output, const fs::path& input) {
  return !is_saved_model(input) && is_same_file(output, input) &&
         format_of(output) == format_of(input).value_or(GraphFormat::kGraphDef);
}

}  // namespace headrace
