#pragma once

#include <set>

#include <fmt/format.h>

#include <headrace/analysis.h>

#include "session/optimize.h"
#include "workbench/subject.h"

namespace headrace::workbench {

using ValueKey = std::pair<const Node*, int>;

/// Copies a graph, and lets `compute` put other nodes in the place of each pure one.
class VariantWriter {
 public:
  VariantWriter(const Graph& source, std::set<std::string> fed)
      : source_(source), fed_(std::move(fed)), graph_(source.ops()), copies_(source.id_limit()) {}
  VariantWriter(const VariantWriter&) = delete;
  VariantWriter& operator=(const VariantWriter&) = delete;
  virtual ~VariantWriter() = default;

  Graph write() && {
    for (const Node* node : source_.nodes()) {
      NodeSpec spec = source_.spec_of(*node, copies_);
      const auto is_opaque = [](const Value& input) {
        return input.type().is_ref || is_handle(input.dtype()) || input.dtype() == DType::kUnknown;
      };
      const bool is_plain = !node->has(kStateful) && !node->has(kBoundary) &&
                            !node->has(kReadsBits) && !fed_.contains(node->name) &&
                            called_functions(*node).empty() &&
                            std::ranges::none_of(node->inputs, is_opaque) &&
                            std::ranges::none_of(node->outputs, is_handle, &Type::dtype);
      // The name goes to what has the node's own results, for those who fetch it or wait for it.
      if (auto results = is_plain ? compute(*node, spec) : std::vector<Value>(); !results.empty())
        spec = {"IdentityN", std::move(results), {}, node->name};
      copies_[node->id] = &graph_.add(std::move(spec));
    }
    return std::move(graph_);
  }

 protected:
  /// Nothing to leave the node as it is.
  virtual std::vector<Value> compute(const Node& node, NodeSpec spec) = 0;

  const Node& add(NodeSpec spec) {
    do {
      spec.name = fmt::format("_variant_{}", ++added_);
    } while (source_.find(spec.name));
    return graph_.add(std::move(spec));
  }

 private:
  const Graph& source_;
  std::set<std::string> fed_;
  Graph graph_;
  std::vector<const Node*> copies_;
  int added_ = 0;
};

/// `write(graph, fed)` gives the copy of each graph.
template <class Write>
Subject variant_of(Subject subject, const Write& write) {
  expand_ops_without_kernels(subject.module);
  std::set<std::string> fed;
  for (const Feeds* feeds : {&subject.feeds, &subject.init_feeds}) {
    for (const auto& feed : *feeds) fed.emplace(subject.module.graph.locate(feed.first).node);
  }
  subject.module.graph = write(subject.module.graph, fed);
  for (auto& entry : subject.module.functions) entry.second.body = write(entry.second.body, {});
  return subject;
}

}  // namespace headrace::workbench
