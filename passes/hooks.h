#pragma once

#include <functional>
#include <string>

#include <headrace/pass.h>

namespace headrace {

/// A rewrite that was made, or a near miss.
struct PassEvent {
  const Pass* pass;
  std::string function;  // empty in the main graph
  std::string node;
  std::string op;
  bool is_rewrite;
  std::string detail;  // what the node became, or why it did not
  std::string rule = {};
};

/// A rewrite that is about to be made, in the graph as it is then.
struct RewriteSite {
  const Pass& pass;
  const Attrs& options;
  const std::string& function;
  const Module& module;
  const Graph& graph;
  const detail::Rewrite& rewrite;
};

/// How the workbench watches and limits a pipeline. Each is optional.
struct PassHooks {
  /// Asked before each rewrite.
  std::function<bool(const Pass&)> allows;
  std::function<void(const PassEvent&)> on_event;
  bool wants_near_misses = true;  // among the events
  std::function<void(const RewriteSite&)> on_rewrite;
  /// Called with no pass at the start, and after each pass that changed the module.
  std::function<void(const Pass*, const Module&)> on_change;
};

}  // namespace headrace
