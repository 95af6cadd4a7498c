#include "session/pipelines/stream_names.h"

#include <headrace/analysis.h>

#include "core/fail.h"
#include "graph/storage/census.h"
#include "graph/storage/graph_editor.h"
#include "ops/data/dataset_attrs.h"
#include "ops/runtime/random_streams.h"

namespace headrace {
namespace {

std::string site_label(const Node& node) {
  return node.attrs.contains(kSiteAttr) ? fmt::format("#{}", node.attr<std::int64_t>(kSiteAttr))
                                        : node.name;
}

/// Names a node after the calls that lead to it: a seeded one always, and in a pipeline whose
/// iterators have a state, any that the state must know again.
class StreamNamer {
 public:
  explicit StreamNamer(Module& module)
      : module_(module),
        has_sites_(std::ranges::any_of(Census::of(module.graph).anchors(), [](const Node* node) {
          return node->op == "_Retval" && node->inputs[0].node->attrs.contains(kSiteAttr);
        })) {
    const auto has_stream = [&](const Graph& body) {
      return std::ranges::any_of(Census::of(body).anchors(),
                                 [&](const Node* node) { return needs_name(*node); });
    };
    for (const std::string& name : functions_reaching(module, has_stream))
      originals_.emplace(name, module.function(name));
  }

  /// `path` names the calls that lead to the graph.
  void visit(Graph& graph, const std::string& path) {
    GraphEditor editor(graph);
    for (const Node* node : Census::of(graph).anchors()) {
      if (needs_name(*node) && (has_sites_ || !path.empty() || node->attrs.contains(kStreamAttr)))
        editor.annotate(*node, kStreamAttr, path + site_label(*node));
    }
    if (originals_.empty()) return;
    for (const Node* node : Census::of(graph).callers()) {
      const std::string site = path + site_label(*node);
      const bool draws = std::ranges::any_of(called_functions(*node), [&](const std::string& name) {
        return originals_.contains(name);
      });
      for (const auto& [name, attr] : Attrs(node->attrs))
        editor.annotate(*node, name, with_own_functions(attr, fmt::format("{}:{}", site, name)));
      if (has_sites_ && draws && call_kind(*node) == CallKind::kNone)
        editor.annotate(*node, kStreamAttr, site);
    }
  }

 private:
  bool needs_name(const Node& node) const {
    return is_seeded_op(node) ||
           (has_sites_ && (is_random_op(node) || draws_orders(node) || is_cache(node)));
  }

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
        fail(ErrorCode::kResourceExhausted,
             "each call of a function with a random op needs a copy of it, and those of '{}' "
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
  bool has_sites_;
  std::map<std::string, Function> originals_;  // of the functions that reach a node to be named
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
  StreamNamer(module).visit(module.graph, "");
}

}  // namespace headrace
