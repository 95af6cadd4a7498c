#pragma once

#include "workbench/subject.h"

namespace headrace::workbench {

/// The nodes that one rewrite takes out of a graph, and those that it puts in. The node that was
/// rewritten comes last.
struct Exchange {
  Exchange(const Graph& graph, const detail::Rewrite& rewrite);
  std::vector<const Node*> removed;
  std::vector<const Node*> added;
  bool is_wrapping = false;  // what was added reads the rewritten node, which therefore stays
};

/// One side of a rewrite, which outlives the graph.
struct Sketch {
  struct Box {
    std::string label;  // an op; for what is read from outside, a letter or a constant
    std::string line;   // of `.hr` text
    bool is_outside = false;
    std::vector<int> inputs = {};
  };
  std::vector<Box> boxes;
  int left_out = 0;
};

/// The rewrites that one pass, or one rule, made of the same ops.
struct RewriteKind {
  std::string pass;   // with the rule, if there is one
  std::string title;  // "Neg x2 -> an existing value"
  std::string node;   // where it was first made, which the sketches show
  Sketch before;
  Sketch after;
  int count = 0;
  int count_in_functions = 0;
};

class RewriteKinds {
 public:
  /// Returns the place of its kind.
  std::size_t add(const RewriteSite& site, const Exchange& exchange);
  /// In the order of their first rewrites.
  const std::vector<RewriteKind>& all() const { return kinds_; }

 private:
  std::vector<RewriteKind> kinds_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace headrace::workbench
