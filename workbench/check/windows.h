#pragma once

#include <set>

#include "workbench/subject.h"

namespace headrace::workbench {

/// One rewrite, with the part of the graph that it was made in as a graph of its own.
struct Window {
  const Pass* pass;
  std::string passes;  // a pipeline of that pass alone, with the options that it had
  int number;          // among all rewrites
  /// With more and more of what surrounds the rewrite, since a pass may look further than it
  /// writes.
  std::vector<Subject> cuts;
};

/// Keeps a window for each kind of rewrite, up to a limit for each pass.
class WindowCollector {
 public:
  explicit WindowCollector(std::set<std::string> named_passes) : named_(std::move(named_passes)) {}

  void add(const RewriteSite& site);
  /// Those of the passes that were named come first. What is added later differs from all of them.
  std::vector<Window> take();

 private:
  std::set<std::string> named_;
  std::vector<Window> windows_;
  std::map<std::size_t, int> count_of_kind_;
  std::map<const Pass*, int> looks_;
  std::map<const Pass*, int> kept_;
  int rewrites_ = 0;
};

}  // namespace headrace::workbench
