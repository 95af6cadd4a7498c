#include "workbench/report/rewrite_kinds.h"

#include <ranges>
#include <set>

#include <fmt/ranges.h>

#include <headrace/analysis.h>

#include "formats/hr/hr_summary.h"

namespace headrace::workbench {
namespace {

using NodeSpan = std::span<const Node* const>;

/// Constants do not tell rewrites apart, unless there is nothing else.
std::vector<const Node*> without_constants(NodeSpan nodes) {
  std::vector<const Node*> kept;
  std::ranges::copy_if(nodes, std::back_inserter(kept),
                       [](const Node* node) { return node->op != "Const"; });
  if (kept.empty() && !nodes.empty()) kept.push_back(nodes.back());
  return kept;
}

std::map<std::string, int> count_ops(NodeSpan nodes) {
  std::map<std::string, int> counts;
  for (const Node* node : nodes) ++counts[node->op];
  return counts;
}

/// "Mean x2, Sub, Square".
std::string ops_text(NodeSpan nodes) {
  constexpr std::size_t kMostOps = 8;
  std::map<std::string, int> counts = count_ops(nodes);
  std::vector<std::string> parts;
  for (const Node* node : nodes) {
    const int count = std::exchange(counts[node->op], 0);
    if (count > 0) parts.push_back(count == 1 ? node->op : fmt::format("{} x{}", node->op, count));
  }
  if (parts.size() > kMostOps) {
    parts.resize(kMostOps);
    parts.back() = fmt::format("... ({} nodes)", nodes.size());
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

/// Gives a value the same letter on both sides of a rewrite.
class Sketcher {
 public:
  explicit Sketcher(const Graph& graph) : graph_(graph) {}

  Sketch draw(NodeSpan nodes, NodeSpan results = {}) {
    constexpr std::size_t kMostBoxes = 16;
    const NodeSpan shown = nodes.last(std::min(nodes.size(), kMostBoxes));
    Sketch sketch{{}, static_cast<int>(nodes.size() - shown.size())};
    std::map<const Node*, int> places;
    const auto place_of = [&](const Node& node, bool is_outside) {
      const auto [entry, is_new] = places.emplace(&node, sketch.boxes.size());
      if (is_new) {
        sketch.boxes.push_back(
            {is_outside ? outside_label(node) : node.op, summarize_node(graph_, node), is_outside});
      }
      return entry->second;
    };
    for (const Node* node : shown) place_of(*node, false);
    for (const Node* node : shown) {
      for (const Value& input : node->inputs | std::views::take(kMostBoxes)) {
        const int source = place_of(*input.node, true);
        sketch.boxes[places.at(node)].inputs.push_back(source);
      }
    }
    for (const Node* result : results | std::views::take(kMostBoxes)) place_of(*result, true);
    return sketch;
  }

 private:
  std::string outside_label(const Node& node) {
    if (node.op == "Const") {
      const auto& value = node.attr<Tensor>("value");
      const std::string text =
          value.shape().rank() == 0 ? summarize_values(value) : "[" + summarize_values(value) + "]";
      constexpr std::size_t kFits = 10;
      return text.size() <= kFits ? text : "const";
    }
    constexpr std::size_t kLetters = 26;
    const std::size_t number = numbers_.emplace(&node, numbers_.size()).first->second;
    return number < kLetters ? std::string(1, static_cast<char>('a' + number))
                             : fmt::format("v{}", number);
  }

  const Graph& graph_;
  std::map<const Node*, std::size_t> numbers_;
};

}  // namespace

Exchange::Exchange(const Graph& graph, const detail::Rewrite& rewrite) {
  // A pass may have added nodes that it then had no use for.
  std::set<const Node*> needed(rewrite.replacement.begin(), rewrite.replacement.end());
  for (const Node* node : std::views::reverse(rewrite.added)) {
    if (!needed.contains(node)) continue;
    added.push_back(node);
    for (const Node* before : predecessors_of(graph, *node)) needed.insert(before);
  }
  std::ranges::reverse(added);

  is_wrapping = needed.contains(&rewrite.node);
  removed = {&rewrite.node};
  removed.insert(removed.end(), rewrite.others.rbegin(), rewrite.others.rend());
  std::set<const Node*> is_removed(removed.begin(), removed.end());
  std::map<const Node*, int> lost_uses;
  for (std::size_t i = 0; i < removed.size() && !is_wrapping; ++i) {
    for (const auto& [producer, port] : removed[i]->inputs) {
      if (++lost_uses[producer] == graph.use_count(*producer) && !needed.contains(producer) &&
          !producer->has(kStateful) && !producer->has(kBoundary) &&
          is_removed.insert(producer).second)
        removed.push_back(producer);
    }
  }
  std::ranges::reverse(removed);
}

std::size_t RewriteKinds::add(const RewriteSite& site, const Exchange& exchange) {
  const detail::Rewrite& rewrite = site.rewrite;
  const std::string pass = rewrite.rule.empty() || rewrite.rule == site.pass.name
                               ? site.pass.name
                               : fmt::format("{}.{}", site.pass.name, rewrite.rule);
  const std::vector<const Node*> removed = without_constants(exchange.removed);
  const std::vector<const Node*> added = without_constants(exchange.added);
  std::string key = fmt::format("{} {}", pass, rewrite.replacement.empty());
  for (const auto* side : {&removed, &added}) {
    key += '\n';
    for (const auto& [op, count] : count_ops(*side)) key += fmt::format(" {} {}", op, count);
  }
  const auto [entry, is_new] = places_.emplace(key, kinds_.size());
  if (is_new) {
    const char* no_node = rewrite.replacement.empty() ? "nothing" : "an existing value";
    Sketcher sketcher(site.graph);
    kinds_.push_back(
        {pass, ops_text(removed) + " -> " + (added.empty() ? no_node : ops_text(added)),
         rewrite.node.name, sketcher.draw(removed), sketcher.draw(added, rewrite.replacement)});
  }
  RewriteKind& kind = kinds_[entry->second];
  ++kind.count;
  kind.count_in_functions += site.function.empty() ? 0 : 1;
  return entry->second;
}

}  // namespace headrace::workbench
