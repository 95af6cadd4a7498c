#include "session/saved_model/saving.h"

#include <headrace/formats.h>

#include "core/process/graph_work.h"
#include "core/process/interruption.h"
#include "formats/codecs.h"
#include "formats/files/overwrites.h"
#include "formats/graph_edits.h"
#include "formats/saved_model/export/dense_tables.h"
#include "formats/saved_model/export/saved_model_writer.h"
#include "formats/saved_model/export/target_folder.h"
#include "graph/initial_values.h"
#include "ops/text/tables.h"
#include "session/binding.h"
#include "session/instruments.h"
#include "session/saved_model/init_op.h"

// Saving begins here and not in formats/, since only kernels can tell what a table holds.
namespace headrace {
namespace {

/// Reads a session's variables and tables, whatever its passes have made of the graph.
class StateReader {
 public:
  StateReader(const Module& module, std::shared_ptr<ResourceManager> resources)
      : module_(module), resources_(std::move(resources)) {
    // What the session has not needed yet must be there too.
    std::vector<std::string> put_off;
    for (const Node* node : module.graph.nodes()) {
      if (node->attrs.contains(kRunsOnceAttr)) put_off.push_back(node->name);
    }
    if (!put_off.empty()) run(module, {}, put_off);
  }

  std::map<std::string, Tensor> variables() const {
    std::map<std::string, Tensor> used = resources_->variable_values();
    std::map<std::string, Tensor> values;
    for (const Node* node : nodes_in(module_)) {
      if (!is_lasting_variable(*node)) continue;
      if (const auto found = used.find(variable_key(*node)); found != used.end()) {
        values.insert(*found);
      } else if (const Tensor* initial = initial_value(*node)) {
        values.emplace(variable_key(*node), *initial);
      }
    }
    return values;
  }

  /// Of those that `is_wanted` takes, all that are mutable or filled.
  std::map<std::string, SavedState::Table> tables(
      const std::function<bool(const Node&)>& is_wanted) const {
    std::map<std::string, SavedState::Table> contents;
    for (const Node* node : nodes_in(module_)) {
      if (!is_named_table(*node) || contents.contains(table_key(*node)) || !is_wanted(*node))
        continue;
      // A function's table without a name is that function's own, which fills it.
      if (!is_in_main_graph(*node) && node->attr<std::string>("shared_name").empty() &&
          !node->attr<bool>("use_node_name_sharing"))
        continue;
      SavedState::Table table = contents_of(*node);
      if (!is_immutable_table(*node) || table.keys.size() > 0)
        contents.emplace(table_key(*node), std::move(table));
    }
    return contents;
  }

 private:
  bool is_in_main_graph(const Node& node) const { return module_.graph.find(node.name) == &node; }

  std::vector<Tensor> run(Module module, const std::vector<std::string>& fetches,
                          const std::vector<std::string>& targets = {}) const {
    return Instruments{{}, nullptr, resources_}
        .make_session(std::move(module), {.passes = "none"})
        .run(fetches, {}, targets, {Interruption::is_due});
  }

  Tensor reserved_key(const Node& table, const Value& key) const {
    if (key.constant()) return *key.constant();
    if (!is_in_main_graph(table))
      fail(ErrorCode::kUnimplemented, "{} is made from computed keys", table.describe());
    return run(module_, {key.name()})[0];
  }

  SavedState::Table contents_of(const Node& table) const {
    Module part(module_.graph.ops());
    Graph& graph = part.graph;
    NodeSpec spec{table.op, {}, table.attrs, "table"};
    spec.attrs.insert_or_assign("shared_name", resource_name(table));
    for (const Value& key : table.inputs)
      spec.inputs.push_back(
          graph.add({"Const", {}, {{"value", reserved_key(table, key)}}}).output());
    const Tensor empty_key = spec.inputs.empty() ? Tensor() : *spec.inputs[0].constant();
    graph.add(
        {table.outputs[0].is_ref ? "LookupTableExport" : "LookupTableExportV2",
         {graph.add(std::move(spec)).output()},
         {{"Tkeys", table.attr<DType>("key_dtype")}, {"Tvalues", table.attr<DType>("value_dtype")}},
         "entries"});
    const std::vector<Tensor> entries = run(std::move(part), {"entries:0", "entries:1"});
    const SavedState::Table contents{entries[0], entries[1]};
    return empty_key.has_value() ? in_tensorflow_buckets(contents, empty_key) : contents;
  }

  const Module& module_;
  std::shared_ptr<ResourceManager> resources_;
};

/// Whether the source's own saver and init op, given a new checkpoint, would restore these values.
bool source_restores(const SavedModel& model, const std::map<std::string, Tensor>& variables) {
  const GraphWork work;
  const SavedModelSource& source = *model.source;
  if (!source.describes(model)) return false;
  std::set<std::string> set_again;
  if (!source.init_op.empty())
    set_again =
        variables_set_by(bind_signature(model.module, {.targets = {source.init_op}}).module);
  std::set<std::string> restored;
  for (const auto& entry : source.layout.variables) {
    if (!variables.contains(entry.second)) return false;
    restored.insert(entry.second);
  }
  return std::ranges::all_of(variables, [&](const auto& variable) {
    return set_again.contains(variable.first) ? source.asset_named_by(variable.second).has_value()
                                              : restored.contains(variable.first);
  });
}

void save_folder(const SavedModel& model, const std::shared_ptr<ResourceManager>& resources,
                 const std::filesystem::path& folder, bool may_replace_source) {
  if (model.module.graph.size() == 0) reject("the graph has no nodes");
  check_saved_model_target(model, folder, may_replace_source);
  const StateReader reader(model.module, resources);
  SavedState state{reader.variables()};
  if (model.source && source_restores(model, state.variables)) {
    std::set<std::string> saved;
    for (const auto& entry : model.source->layout.tables) saved.insert(entry.second);
    state.tables =
        reader.tables([&](const Node& table) { return saved.contains(table_key(table)); });
    if (state.tables.size() == saved.size()) return write_as_loaded(*model.source, state, folder);
  }
  if (model.source && (model.source->is_derived || model.source->has_unread_parts))
    check_saved_model_target(model, folder, false);
  state.tables = reader.tables([](const Node& /*table*/) { return true; });
  write_rebuilt(model, state, folder);
}

/// A graph file can hold the values of variables, but not those of tables.
Module with_present_values(Module module, const std::shared_ptr<ResourceManager>& resources) {
  const auto is_mutable = [](const Node& table) { return !is_immutable_table(table); };
  for (const Node* node : nodes_in(module)) {
    if (is_named_table(*node) && is_mutable(*node))
      reject("only a SavedModel's folder can keep the contents of {}", node->describe());
  }
  InitialValues values;
  for (const auto& [key, value] : resources->variable_values()) values.emplace(key, value);
  const GraphWork work;
  set_initial_values(module, values);
  return module;
}

}  // namespace

void save_saved_model(const SavedModel& model, const std::filesystem::path& folder) {
  with_file(folder,
            [&] { save_folder(model, std::make_shared<ResourceManager>(), folder, false); });
}

void save_with_state(const SavedModel& model, const std::shared_ptr<ResourceManager>& resources,
                     const std::filesystem::path& path) {
  if (!format_of(path)) return with_file(path, [&] { save_folder(model, resources, path, true); });
  if (model.source) check_spares_input(path, model.source->folder);
  save_module(with_file(path, [&] { return with_present_values(model.module, resources); }), path);
}

std::optional<std::string> changed_variable(const Session& session) {
  const std::map<std::string, Tensor> values = session.variables();
  if (values.empty()) return std::nullopt;
  const Module& module = session.module();
  const auto is_put_off = [](const Node* node) { return node->attrs.contains(kRunsOnceAttr); };
  for (const Node* node : module.graph.nodes()) {
    const auto value = is_variable(*node) ? values.find(variable_key(*node)) : values.end();
    if (value == values.end()) continue;
    const Tensor* initial = initial_value(*node);
    if (initial ? *initial != value->second
                : std::ranges::none_of(module.graph.control_inputs(*node), is_put_off))
      return value->first;
  }
  return std::nullopt;
}

}  // namespace headrace
