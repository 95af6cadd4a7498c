#include "session/binding.h"

#include <algorithm>
#include <map>

#include <headrace/analysis.h>

#include "core/fail.h"
#include "graph/hints.h"
#include "graph/storage/census.h"
#include "graph/storage/graph_editor.h"
#include "graph/storage/node_places.h"
#include "graph/storage/prefetch.h"
#include "session/pipelines/pipeline_marks.h"
#include "session/pipelines/stream_names.h"
#include "session/table_marks.h"

namespace headrace {
namespace {

struct Fetch {
  Value value;
  std::vector<const Node*> waits = {};
};

/// A serialized dataset ends in a `_Retval`, which stands for its input.
Fetch find_fetch(const Graph& graph, const std::string& name) {
  const auto [node_name, port] = graph.locate(name);
  const Node& node = graph.node(node_name);
  if (node.op == "_Retval" && port == 0) return {node.inputs[0], graph.control_inputs(node)};
  if (node.outputs.empty())
    reject("{} has no output to fetch; run it as a target", node.describe());
  return {graph.value(name)};
}

/// Only a placeholder's shape binds a feed: a constant, say, may be fed a tensor of another.
Attrs placeholder_attrs(const Value& fed) {
  if (fed.port >= std::ssize(fed.node->outputs) || fed.dtype() == DType::kUnknown) {
    reject("cannot feed '{}': nothing in the graph says what its dtype is", fed.name());
  }
  if (fed.node->op == "Placeholder") return fed.node->attrs;
  return {{"dtype", fed.dtype()},
          {"shape", fed.node->has(kBoundary) ? fed.shape() : Shape::unknown()}};
}

template <class Lookup>
auto resolve(const std::vector<std::string>& names, std::string_view role, const Lookup& lookup) {
  std::vector<decltype(lookup(names[0]))> found;
  found.reserve(names.size());
  for (const std::string& name : names) {
    try {
      found.push_back(lookup(name));
    } catch (...) {
      rethrow_in(fmt::format("{} '{}'", role, name));
    }
  }
  return found;
}

struct ResolvedSignature {
  std::vector<Value> feeds;
  std::vector<Fetch> fetches;
  std::vector<const Node*> targets;
};

ResolvedSignature resolve_signature(const Graph& source, const Signature& signature) {
  return {
      resolve(signature.feeds, "feed", [&](const std::string& name) { return source.value(name); }),
      resolve(signature.fetches, "fetch",
              [&](const std::string& name) { return find_fetch(source, name); }),
      resolve(signature.targets, "target",
              [&](const std::string& name) { return &source.node(source.locate(name).node); })};
}

class Binder {
 public:
  Binder(const Graph& source, Graph& graph, Defaults defaults)
      : source_(source),
        graph_(graph),
        defaults_(defaults),
        copies_(source.id_limit()),
        is_fed_(source.id_limit()),
        may_differ_(source.id_limit()) {}

  void feed(const std::vector<Value>& values, const std::vector<const Node*>& targets) {
    const NodePlaces target_places(targets);
    for (const Value& value : values) {
      const Node& node = *value.node;
      const bool is_replaced = node.outputs.size() == 1 && !must_still_run(node, target_places);
      const std::string name =
          is_replaced ? node.name : fresh_name(fmt::format("{}/feed_{}", node.name, value.port));
      const auto [entry, is_new] = fed_.try_emplace({node.id, value.port});
      if (!is_new) reject("'{}' is fed twice", value.name());
      entry->second =
          &graph_.add({"Placeholder", {}, placeholder_attrs(value), name, {}, node.device});
      cuts_.push_back(value);
      is_fed_[node.id] = true;
      may_differ_[node.id] = node.op != "Placeholder";
      if (!is_replaced) continue;
      copies_[node.id] = entry->second;
      cuts_.push_back({&node, kControlPort});
    }
  }

  void copy_what_is_needed(const std::vector<Fetch>& fetches, std::vector<const Node*> roots) {
    for (const auto& [fetch, waits] : fetches) {
      if (!fed_.contains({fetch.node->id, fetch.port})) roots.push_back(fetch.node);
    }
    std::erase_if(roots, [&](const Node* root) { return copies_[root->id] != nullptr; });
    const std::vector<bool> needed = source_.reachable_from(roots, cuts_);
    GraphEditor(graph_).reserve(std::ranges::count(needed, true) + cuts_.size() + roots.size());
    const std::vector<const Node*> nodes = source_.nodes();
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      prefetch_after(nodes, i);
      if (needed[nodes[i]->id]) copies_[nodes[i]->id] = &copy(*nodes[i]);
    }
  }

  Value copy_of(const Value& value) const {
    const auto fed = is_fed_[value.node->id] ? fed_.find({value.node->id, value.port}) : fed_.end();
    return fed != fed_.end() ? fed->second->output() : Value{copy_of(*value.node), value.port};
  }
  const Node* copy_of(const Node& node) const { return copies_[node.id]; }

  std::string fresh_name(const std::string& base) {
    std::string name = graph_.unique_name(base);
    while (source_.find(name)) name = graph_.unique_name(name + "_");
    return name;
  }

 private:
  const Node& copy(const Node& node) {
    Node made = node;
    for (Value& input : made.inputs) {
      if (may_differ_[input.node->id]) may_differ_[node.id] = true;
      input = copy_of(input);
    }
    std::vector<const Node*> controls = control_inputs_by_id(source_, node);
    for (const Node*& control : controls) control = copy_of(*control);
    if (node.has(kBoundary) && node.op == "_Retval") {
      controls.push_back(made.inputs[0].node);
      return graph_.add({"NoOp", {}, {}, node.name, controls});
    }
    if (defaults_ == Defaults::kAreTaken && node.op == "PlaceholderWithDefault" &&
        made.inputs[0].constant() && node.outputs[0].admits(*made.inputs[0].constant())) {
      return graph_.add(
          {"Identity", made.inputs, {}, node.name, controls, node.device, node.origins});
    }
    // What is known of an unknown op comes from its consumers, of which some may be left out.
    if (node.has(kUnknownOp)) may_differ_[node.id] = true;
    if (!may_differ_[node.id]) return GraphEditor(graph_).add_as_is(std::move(made), controls);
    if (!node.has(kUnknownOp)) drop_hints(made.attrs);
    return graph_.add({std::move(made.op), std::move(made.inputs), std::move(made.attrs),
                       std::move(made.name), std::move(controls), std::move(made.device),
                       std::move(made.origins)});
  }

  /// As in TensorFlow, feeding a node does not excuse it as a target or as a control input.
  bool must_still_run(const Node& fed, const NodePlaces& targets) const {
    const bool does_nothing =
        fed.inputs.empty() && source_.control_inputs(fed).empty() && !fed.has(kStateful);
    return !does_nothing && (targets.contains(fed) ||
                             std::ranges::count(source_.uses(fed), kControlPort, &Use::port) > 0);
  }

  const Graph& source_;
  Graph& graph_;
  Defaults defaults_;
  std::vector<const Node*> copies_;
  std::vector<bool> is_fed_;      // by id in the source, at any port
  std::vector<bool> may_differ_;  // likewise: its types must be inferred again
  std::map<std::pair<int, int>, const Node*> fed_;
  std::vector<Value> cuts_;
};

}  // namespace

std::vector<const Node*> Binding::unfed_placeholders() const {
  const std::set<const Node*> fed(feeds.begin(), feeds.end());
  std::vector<const Node*> nodes = Census::of(module.graph).anchors();
  std::erase_if(nodes, [&](const Node* node) {
    return !node->has(kBoundary) || !node->inputs.empty() || node->outputs.empty() ||
           fed.contains(node);
  });
  return nodes;
}

void check_signature(const Module& module, const Signature& signature) {
  resolve_signature(module.graph, signature);
}

Binding bind_signature(const Module& module, const Signature& signature, Defaults defaults) {
  const Graph& source = module.graph;
  const auto [feeds, fetches, targets] = resolve_signature(source, signature);
  Binding binding{Module(source.ops()), {}, {}, {}};
  Graph& graph = binding.module.graph;
  Binder binder(source, graph, defaults);
  binder.feed(feeds, targets);
  std::vector<const Node*> roots = targets;
  for (const Fetch& fetch : fetches)
    roots.insert(roots.end(), fetch.waits.begin(), fetch.waits.end());
  binder.copy_what_is_needed(fetches, roots);
  for (const Value& feed : feeds) binding.feeds.push_back(binder.copy_of(feed).node);
  for (auto [fetch, waits] : fetches) {
    for (const Node*& wait : waits) wait = binder.copy_of(*wait);
    binding.fetches.push_back(&graph.add({"_Retval",
                                          {binder.copy_of(fetch)},
                                          {{"index", binding.fetches.size()}},
                                          binder.fresh_name(fetch.node->name + "/fetch"),
                                          waits}));
  }
  for (const Node* target : targets) {
    binding.targets.push_back(&graph.add({"_Target",
                                          {},
                                          {},
                                          binder.fresh_name(target->name + "/target"),
                                          {binder.copy_of(*target)}}));
  }
  for (const std::string& name : reachable_functions(module, graph)) {
    binding.module.functions.emplace(name, module.function(name));
  }
  mark_tables(binding.module);
  name_random_streams(binding.module);
  mark_pipelines(binding.module);
  binding.module.producer = module.producer;
  return binding;
}

}  // namespace headrace
