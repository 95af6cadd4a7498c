#include "formats/saved_model/saver.h"

#include <optional>
#include <ranges>

#include <headrace/analysis.h>

#include "core/elements.h"
#include "formats/graph_edits.h"
#include "formats/saved_model/checkpoint.h"
#include "formats/scanner.h"
#include "graph/assemble.h"
#include "graph/gradients.h"
#include "graph/resource_names.h"
#include "graph/storage/graph_editor.h"
#include "ops/shapes/schemas.h"
#include "ops/text/tables.h"

namespace headrace {
namespace {

/// Follows the restore op's values without running it, as it may hold ops that we lack beside
/// those that matter.
class RestoreTracer {
 public:
  RestoreTracer(const Module& module, std::filesystem::path folder, Allowance& allowance)
      : module_(module), folder_(std::move(folder)), allowance_(allowance) {
    // A saver calls each of its functions once, and has a node or more for each key.
    constexpr std::int64_t kMostRepeats = 16;
    steps_left_ += kMostRepeats * module.graph.size();
    for (const auto& entry : module.functions)
      steps_left_ += kMostRepeats * entry.second.body.size();
  }

  RestoredState trace(const Node& restore) {
    trace_graph(module_.graph, module_.graph.reachable_from(std::array{&restore}), {});
    return std::move(state_);
  }

 private:
  /// What is known of a value; at most one of these.
  struct Traced {
    const Node* variable = nullptr;
    const Node* table = nullptr;
    Tensor constant = {};
    std::optional<std::string> key = {};  // in the checkpoint, with the next two
    std::string slice_spec = {};
    Tensor new_shape = {};
  };
  using Values = std::vector<Traced>;

  void take_steps(std::int64_t count) {
    steps_left_ -= count;
    if (steps_left_ < 0)
      fail(ErrorCode::kResourceExhausted, "its saver repeats itself too often to be followed");
  }

  /// Returns the graph's results.
  Values trace_graph(const Graph& graph, const std::vector<bool>& is_run, const Values& arguments) {
    take_steps(graph.size());
    std::vector<Values> outputs(graph.id_limit());
    const auto traced = [&](const Value& value) {
      const Values& all = outputs[value.node->id];
      const int index = value.node->op == "RestoreV2" ? restored_index(value) : value.port;
      return index < std::ssize(all) ? all[index] : Traced();
    };
    for (const Node* node : graph.nodes()) {
      if (!is_run[node->id]) continue;
      Values inputs(node->inputs.size());
      std::ranges::transform(node->inputs, inputs.begin(), traced);
      outputs[node->id] = trace_node(*node, std::move(inputs), arguments);
    }
    Values results;
    for (const Node* result : graph.results()) results.push_back(traced(result->inputs[0]));
    return results;
  }

  /// In a function, an op that we lack has its ports numbered in the order of their first use.
  static int restored_index(const Value& value) {
    if (!value.node->attrs.contains(kPortNamesAttr)) return value.port;
    const std::string name = port_name(value);
    return static_cast<int>(parse_number<std::uint32_t>(name.substr(name.find(':') + 1)) &
                            std::numeric_limits<int>::max());
  }

  Values trace_node(const Node& node, Values inputs, const Values& arguments) {
    const std::string& op = node.op;
    if (is_variable(node)) return {{.variable = &node}};
    if (is_named_table(node) && (node.inputs.empty() || module_.graph.find(node.name) == &node))
      return {{.table = &node}};
    if (op == "Const" && node.output().constant()) return {{.constant = *node.output().constant()}};
    if (op == "Identity" || op == "IdentityN" || op == "EnsureShape") return inputs;
    if (op == "RestoreV2" && inputs.size() == 3)
      return entries_named(inputs[1].constant, inputs[2].constant);
    if (op == "Reshape" && inputs[0].key && inputs[1].constant.has_value()) {
      inputs[0].new_shape = inputs[1].constant;
      return {inputs[0]};
    }
    if (op == "_Arg") {
      const auto index = static_cast<std::size_t>(node.attr<std::int64_t>("index"));
      return {index < arguments.size() ? arguments[index] : Traced()};
    }
    if (op == "PartitionedCall" || op == "StatefulPartitionedCall") return trace_call(node, inputs);
    if ((op == "Assign" || op == "AssignVariableOp") && inputs[0].variable) {
      const Node& variable = *inputs[0].variable;
      const Attr value = value_for(variable, inputs[1]);
      state_.variables.insert_or_assign(variable_key(variable), value);
      if (inputs[1].key && value.get_if<Tensor>()) {
        state_.layout.variables.emplace(CheckpointPlace{*inputs[1].key, inputs[1].slice_spec},
                                        variable_key(variable));
      }
      return {inputs[0]};
    }
    if (imports_table(node)) restore_table(node, inputs);
    return {};
  }

  void restore_table(const Node& import, const Values& inputs) {
    if (!inputs[0].table)
      fail(ErrorCode::kUnimplemented, "cannot tell which table {} restores", import.describe());
    RestoredTable& restored = state_.tables.emplace_back(RestoredTable{inputs[0].table});
    const auto read = [&](const Traced& source) {
      if (const char* why = why_unreadable(source)) fail(ErrorCode::kUnimplemented, "{}", why);
      return checkpoint().read(source.key.value(), source.slice_spec);
    };
    try {
      restored.keys = read(inputs[1]);
      restored.values = read(inputs[2]);
      state_.layout.tables.emplace(TablePlaces{*inputs[1].key, *inputs[2].key},
                                   table_key(*restored.table));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnimplemented) throw;
      restored.why_lost = error.what();
    }
  }

  const char* why_unreadable(const Traced& source) const {
    if (!source.key) return "the saver restores it in a way that is not supported";
    std::error_code ignored;
    return exists(folder_, ignored) ? nullptr : "the SavedModel has no variables folder";
  }

  Checkpoint& checkpoint() {
    if (!checkpoint_) checkpoint_.emplace(folder_ / "variables", allowance_);
    return checkpoint_.value();
  }

  Values trace_call(const Node& call, const Values& arguments) {
    const std::string& name = call.attr<FunctionRef>("f").name;
    if (!open_calls_.insert(name).second) reject("the saver's function '{}' calls itself", name);
    if (std::ssize(open_calls_) > kMaxCallDepth)
      fail(ErrorCode::kResourceExhausted, "the saver's functions are nested over {} deep",
           kMaxCallDepth);
    const Graph& body = module_.function(name).body;
    Values results = trace_graph(body, needed_nodes(body), arguments);
    open_calls_.erase(name);
    return results;
  }

  Values entries_named(const Tensor& keys, const Tensor& slice_specs) {
    if (keys.dtype() != DType::kString || Type::of(slice_specs) != Type::of(keys)) return {};
    take_steps(keys.size());
    Values entries(keys.size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      entries[i] = {.key = keys.values<std::string>()[i],
                    .slice_spec = slice_specs.values<std::string>()[i]};
    }
    return entries;
  }

  Attr value_for(const Node& variable, const Traced& source) {
    if (source.constant.has_value()) return source.constant;
    if (const char* why = why_unreadable(source)) return why;
    Checkpoint& saved = checkpoint();
    return checked_value(variable, source.key.value(), [&] {
      const Tensor value = saved.read(source.key.value(), source.slice_spec);
      return source.new_shape.has_value() ? value.reshaped(Shape(to_dims(source.new_shape)))
                                          : value;
    });
  }

  const Module& module_;
  const std::filesystem::path folder_;
  Allowance& allowance_;
  std::int64_t steps_left_ = 100'000;
  std::optional<Checkpoint> checkpoint_;  // opened only if it is needed
  std::set<std::string> open_calls_;
  RestoredState state_;
};

}  // namespace

Type declared_type_of(const Node& variable) {
  return {variable.attr<DType>("dtype"),
          variable.attrs.contains("shape") ? shape_attr(variable, "shape") : Shape::unknown()};
}

Attr checked_value(const Node& variable, const std::string& key,
                   const std::function<Tensor()>& read) {
  Tensor value;
  try {
    value = read();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnimplemented) throw;
    return error.what();
  }
  if (const Type declared = declared_type_of(variable); !declared.admits(value)) {
    reject("variable '{}' is {}, but the checkpoint has a {} under '{}'", variable.name,
           to_string(declared), to_string(Type::of(value)), key);
  }
  return value;
}

RestoredState restored_state(const Module& module, const Node& restore,
                             const std::filesystem::path& folder, Allowance& allowance) {
  return RestoreTracer(module, folder, allowance).trace(restore);
}

std::string add_table_imports(Graph& graph, const std::vector<RestoredTable>& tables) {
  const auto add = [&](NodeSpec spec) -> const Node& {
    spec.name = graph.unique_name(spec.name);
    return graph.add(std::move(spec));
  };
  std::vector<const Node*> imports;
  for (const auto& [declared, keys, values, why_lost] : tables) {
    const Node* table = declared;
    if (graph.find(declared->name) != declared) {
      Attrs attrs = declared->attrs;
      attrs.at("shared_name") = resource_name(*declared);
      table = &add({declared->op, {}, attrs, declared->name});
    }
    if (!why_lost.empty()) {
      GraphEditor(graph).annotate(*table, kLostValueAttr, why_lost);
      continue;
    }
    const auto constant = [&](const Tensor& value, const char* suffix) {
      return add({"Const", {}, {{"value", value}}, table->name + suffix}).output();
    };
    const char* op = table->outputs[0].is_ref ? "LookupTableImport" : "LookupTableImportV2";
    const std::vector inputs = {table->output(), constant(keys, "/keys"),
                                constant(values, "/values")};
    imports.push_back(&add({op, inputs, {}, table->name + "/restore"}));
  }
  return add({"NoOp", {}, {}, "restore_tables", imports}).name;
}

void erase_saver(Module& module, const std::set<std::string>& roots,
                 const std::set<std::string>& kept) {
  const Graph& graph = module.graph;
  const std::vector<const Node*> nodes = graph.nodes();
  std::vector<bool> is_erased(graph.id_limit());
  for (const Node* node : std::views::reverse(nodes)) {
    if (is_variable(*node) || node->op == "ReadVariableOp" || kept.contains(node->name)) continue;
    // A saver adds this hint for each resource variable, and nothing uses it.
    const bool is_root = roots.contains(node->name) || node->op == "DisableCopyOnRead";
    const std::vector<Use> uses = graph.uses(*node);
    is_erased[node->id] =
        (!uses.empty() || is_root) &&
        std::ranges::all_of(uses, [&](const Use& use) { return is_erased[use.consumer->id]; });
  }
  Graph rest(graph.ops());
  std::vector<const Node*> copies(graph.id_limit());
  for (const Node* node : nodes) {
    if (!is_erased[node->id]) copies[node->id] = &rest.add(graph.spec_of(*node, copies));
  }
  module.graph = std::move(rest);
  // Keras also saves many functions that only Python calls.
  std::set<std::string> are_called = reachable_functions(module, module.graph);
  are_called.merge(gradient_functions(module, module));
  std::erase_if(module.functions,
                [&](const auto& entry) { return !are_called.contains(entry.first); });
}

}  // namespace headrace
