#include "workbench/check/windows.h"

#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/dtype_sets.h>

namespace headrace::workbench {
namespace {

using NodeSet = std::set<const Node*>;

constexpr std::size_t kMostWindowNodes = 160;
constexpr std::int64_t kLargestSmallConstant = 64;

bool is_plain_value(const Type& type) {
  return !type.is_ref && !is_handle(type.dtype) && type.dtype != DType::kUnknown;
}

bool can_stand_alone(const Node& node) {
  return !node.has(kStateful) && !node.has(kBoundary) && node.op != "PlaceholderWithDefault" &&
         !node.outputs.empty() && std::ranges::all_of(node.outputs, is_plain_value) &&
         std::ranges::all_of(node.inputs, is_plain_value, &Value::type);
}

/// Seeded values would not do for it.
bool may_hold_sizes(const Value& value) {
  const std::int64_t count = value.shape().num_elements();
  return contains(kInts, value.dtype()) && value.shape().rank() <= 1 && count >= 0 && count <= 6;
}

/// The replaced nodes and all between them and the values that their replacement reads.
struct Core {
  explicit Core(const detail::Rewrite& rewrite)
      : nodes(rewrite.others.begin(), rewrite.others.end()) {
    const NodeSet added(rewrite.added.begin(), rewrite.added.end());
    for (const Node* node : rewrite.added) {
      for (const Value& input : node->inputs) {
        if (!added.contains(input.node) && !input.constant()) sources.insert(input.node);
      }
    }
    for (const Node* node : rewrite.replacement) {
      if (!added.contains(node)) sources.insert(node);
    }
    sources.erase(&rewrite.node);
    nodes.insert(&rewrite.node);
    for (const Node* root : NodeSet(nodes)) leads_to_source(*root, 0);
  }

  bool leads_to_source(const Node& node, int depth) {
    constexpr int kMostDepth = 24;
    if (sources.contains(&node)) return true;
    if (const auto known = leads.find(&node); known != leads.end()) return known->second;
    if (!can_stand_alone(node) || depth > kMostDepth || leads.size() > kMostWindowNodes)
      return false;
    bool does = false;
    for (const Value& input : node.inputs) does |= leads_to_source(*input.node, depth + 1);
    if (does) nodes.insert(&node);
    return leads[&node] = does;
  }

  NodeSet nodes;
  NodeSet sources;
  std::map<const Node*, bool> leads;
};

/// Takes in the producers of the set's inputs that `is_wanted` accepts. Returns whether there were
/// any.
bool take_producers(NodeSet& nodes, const std::function<bool(const Value&)>& is_wanted) {
  const std::size_t before = nodes.size();
  for (const Node* node : NodeSet(nodes)) {
    for (const Value& input : node->inputs) {
      if (nodes.size() < kMostWindowNodes && can_stand_alone(*input.node) && is_wanted(input))
        nodes.insert(input.node);
    }
  }
  return nodes.size() > before;
}

NodeSet with_layers(NodeSet nodes, int layers, const NodeSet& stops = {}) {
  for (int i = 0; i < layers; ++i)
    take_producers(nodes, [&](const Value& input) { return !stops.contains(input.node); });
  return nodes;
}

/// For a pass that merges a node with its like, or with a twin.
NodeSet with_siblings(NodeSet nodes, const Graph& graph, const detail::Rewrite& rewrite) {
  for (const Value& input : rewrite.node.inputs) {
    for (const Use& use : input.constant() ? std::vector<Use>() : graph.uses(*input.node)) {
      const bool is_new = std::ranges::count(rewrite.added, use.consumer) > 0;
      if (use.consumer->op == rewrite.node.op && !is_new && nodes.size() < kMostWindowNodes &&
          can_stand_alone(*use.consumer))
        nodes.insert(use.consumer);
    }
  }
  return nodes;
}

/// Copies nodes into a subject whose placeholders stand for the values that they read from outside.
class WindowWriter {
 public:
  WindowWriter(const RewriteSite& site, NodeSet nodes)
      : site_(site), nodes_(std::move(nodes)), subject_{Module(site.graph.ops())} {
    for (bool has_grown = true; has_grown;) has_grown = take_producers(nodes_, may_hold_sizes);
  }

  Subject write() && {
    std::vector<const Node*> ordered(nodes_.begin(), nodes_.end());
    std::ranges::sort(ordered, {}, &Node::id);
    for (const Node* node : ordered) copy(node->output());
    for (const Node* node : ordered) {
      const Node& copied = *copies_.at({node, 0}).node;
      if (node != &site_.rewrite.node && subject_.module.graph.use_count(copied) > 0) continue;
      for (int port = 0; port < std::ssize(copied.outputs); ++port)
        subject_.fetches.push_back(copied.output(port).name());
    }
    for (const Node* caller : callers_in(subject_.module.graph)) {
      for (const std::string& name : called_functions(*caller)) copy_function(name);
    }
    return std::move(subject_);
  }

 private:
  Value copy(const Value& value) {
    const Node& node = *value.node;
    if (const auto known = copies_.find({&node, value.port}); known != copies_.end())
      return known->second;
    Graph& graph = subject_.module.graph;
    if (!nodes_.contains(&node) && !value.constant()) {
      const std::string name = graph.unique_name(
          value.port == 0 ? node.name : fmt::format("{}_output_{}", node.name, value.port));
      const Attrs attrs = {{"dtype", value.dtype()}, {"shape", value.shape()}};
      return copies_[{&node, value.port}] = graph.add({"Placeholder", {}, attrs, name}).output();
    }
    NodeSpec spec{node.op, {}, node.attrs};
    for (const Value& input : node.inputs) spec.inputs.push_back(copy(input));
    spec.name = graph.unique_name(node.name);
    const Node& copied = graph.add(std::move(spec));
    for (int port = 0; port < std::ssize(copied.outputs); ++port)
      copies_[{&node, port}] = copied.output(port);
    return copied.output(value.port);
  }

  void copy_function(const std::string& name) {
    std::set<std::string> names =
        reachable_functions(site_.module, site_.module.function(name).body);
    names.insert(name);
    for (const std::string& each : names)
      subject_.module.functions.emplace(each, site_.module.function(each));
  }

  const RewriteSite& site_;
  NodeSet nodes_;
  Subject subject_;
  std::map<std::pair<const Node*, int>, Value> copies_;
};

/// The same for rewrites that differ only in names and in the values of large constants.
std::size_t kind_of(const Pass& pass, const NodeSet& nodes) {
  std::size_t sum = std::hash<const Pass*>()(&pass);
  for (const Node* node : nodes) {
    std::string text = node->op;
    for (const auto& [name, attr] : node->op == "Const" ? Attrs() : node->attrs) {
      if (!name.starts_with('_') && !attr.get_if<FunctionRef>())
        text += std::to_string(attr.hash());
    }
    for (const Value& input : node->inputs) {
      const bool is_small = input.constant() && input.constant()->size() <= kLargestSmallConstant;
      text +=
          is_small ? to_string(*input.constant(), kLargestSmallConstant) : to_string(input.type());
    }
    sum += std::hash<std::string>()(text);
  }
  return sum;
}

bool has_large_constant(const NodeSet& nodes) {
  return std::ranges::any_of(nodes, [](const Node* node) {
    return std::ranges::any_of(node->inputs, [](const Value& input) {
      return input.constant() && input.constant()->size() > kLargestSmallConstant;
    });
  });
}

std::string pipeline_of(const Pass& pass, const Attrs& options, std::string_view rule) {
  std::string text =
      rule.empty() || !pass.rules ? pass.name : fmt::format("{}.{}", pass.name, rule);
  for (const auto& [name, usual] : pass.options) {
    const Attr& value = options.at(name);
    if (value == usual) continue;
    if (const auto* whole = value.get_if<std::int64_t>())
      text += fmt::format(":{}={}", name, *whole);
    if (const auto* real = value.get_if<float>()) text += fmt::format(":{}={}", name, *real);
    if (const auto* flag = value.get_if<bool>()) text += fmt::format(":{}={}", name, *flag);
    if (const auto* word = value.get_if<std::string>()) text += fmt::format(":{}={}", name, *word);
  }
  return text;
}

}  // namespace

void WindowCollector::add(const RewriteSite& site) {
  const int number = rewrites_++;
  const detail::Rewrite& rewrite = site.rewrite;
  const bool is_named = named_.contains(site.pass.name);
  constexpr int kMostLooks = 4000;
  if (rewrite.replacement.empty() || !can_stand_alone(rewrite.node) ||
      rewrite.others.size() > kMostWindowNodes || kept_[&site.pass] == (is_named ? 200 : 24) ||
      ++looks_[&site.pass] > kMostLooks)
    return;
  // No input can change what is made of constants alone.
  if (!is_named && std::ranges::all_of(rewrite.node.inputs, &Value::constant)) return;
  const Core core(rewrite);
  const int wanted = is_named && has_large_constant(core.nodes) ? 3 : 1;
  if (++count_of_kind_[kind_of(site.pass, with_layers(core.nodes, is_named ? 1 : 0))] > wanted)
    return;

  Window window{&site.pass, pipeline_of(site.pass, site.options, rewrite.rule), number};
  std::vector<NodeSet> sets = {core.nodes,
                               with_layers(core.nodes, 1, core.sources),
                               with_layers(core.nodes, 4, core.sources),
                               with_layers(core.nodes, 1),
                               with_siblings(core.nodes, site.graph, rewrite),
                               with_layers(core.nodes, 2),
                               with_layers(with_siblings(core.nodes, site.graph, rewrite), 5)};
  for (auto set = sets.begin(); set != sets.end(); ++set) {
    if (std::find(sets.begin(), set, *set) == set)
      succeeds([&] { window.cuts.push_back(WindowWriter(site, *set).write()); });
  }
  ++kept_[&site.pass];
  windows_.push_back(std::move(window));
}

std::vector<Window> WindowCollector::take() {
  std::ranges::stable_partition(
      windows_, [&](const Window& window) { return named_.contains(window.pass->name); });
  rewrites_ = 0;
  looks_.clear();
  kept_.clear();
  return std::exchange(windows_, {});
}

}  // namespace headrace::workbench
