#include "session/stream_names.h"

#include <headrace/analysis.h>

#include "core/fail.h"
#include "graph/storage/census.h"
#include "graph/storage/graph_editor.h"
#include "ops/data/dataset_attrs.h"
#include "ops/runtime/random_streams.h"

namespace headrace {
namespace {

class SeededStreamNamer {
 public:
  explicit SeededStreamNamer(Module& module) : module_(module) {
    const auto has_seeded_op = [](const Graph& body) {
      return std::ranges::any_of(Census::of(body).anchors(),
                                 [](const Node* node) { return is_seeded_op(*node); });
    };
    for (const std::string& name : functions_reaching(module, has_seeded_op))
      originals_.emplace(name, module.function(name));
  }

  /// `path` names the calls that lead to the graph.
  void visit(Graph& graph, const std::string& path) {
    GraphEditor editor(graph);
    for (const Node* node : Census::of(graph).anchors()) {
      if (is_seeded_op(*node) && (!path.empty() || node->attrs.contains(kStreamAttr)))
        editor.annotate(*node, kStreamAttr, path + node->name);
    }
    if (originals_.empty()) return;
    for (const Node* node : Census::of(graph).callers()) {
      for (const auto& [name, attr] : Attrs(node->attrs))
        editor.annotate(*node, name,
                        with_own_functions(attr, fmt::format("{}{}:{}", path, node->name, name)));
    }
  }

 private:
  Attr with_own_functions(const Attr& attr, const std::string& path) {
    if (const auto* function = attr.get_if<FunctionRef>())
      return FunctionRef{own_function(function->name, path + "/"), function->attrs};
    if (!attr.get_if<Attr::List>()) return attr;
    Attr::List items = *attr.get_if<Attr::List>();
    for (std::size_t i = 0; i < items.size(); ++i)
      items[i] = with_own_functions(items[i], fmt::format("{}{}", path, i));
    return items;
  }

  /// The first caller keeps the function itself.
  std::string own_function(const std::string& name, const std::string& path) {
    constexpr std::int64_t kMostCopiedNodes = 200'000;
    const auto original = originals_.find(name);
    // A run that needs calls like these is refused later.
    if (original == originals_.end() || open_.contains(name) || std::ssize(open_) > kMaxCallDepth)
      return name;
    std::string own = name;
    if (!taken_.insert(name).second) {
      copied_nodes_ += original->second.body.size();
      if (copied_nodes_ > kMostCopiedNodes) {
        fail(
            ErrorCode::kResourceExhausted,
            "each call of a function with a seeded random op needs a copy of it, and those of '{}' "
            "pass the limit of {} nodes",
            name, kMostCopiedNodes);
      }
      own = module_.add_function(fmt::format("{}_{}", name, copied_nodes_), original->second).name;
    }
    open_.insert(name);
    visit(module_.functions.at(own).body, path);
    open_.erase(name);
    return own;
  }

  Module& module_;
  std::map<std::string, Function> originals_;  // of the functions that reach a seeded node
  std::set<std::string> taken_;
  std::set<std::string> open_;
  std::int64_t copied_nodes_ = 0;
};

}  // namespace

void name_random_streams(Module& module) {
  // Unseeded numbers are unrelated whichever stream they come from, so these calls can share one.
  for (auto& [name, function] : module.functions) {
    for (const Node* node : Census::of(function.body).anchors()) {
      if ((is_random_op(*node) || draws_orders(*node)) && !node->attrs.contains(kStreamAttr)) {
        GraphEditor(function.body)
            .annotate(*node, kStreamAttr, fmt::format("{}@{}", node->name, name));
      }
    }
  }
  SeededStreamNamer(module).visit(module.graph, "");
}

}  // namespace headrace
