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
};

/// How the workbench watches and limits a pipeline. Each is optional.
struct PassHooks {
  /// Asked before each rewrite.
  std::function<bool(const Pass&)> allows;
  std::function<void(const PassEvent&)> on_event;
  /// Called with no pass at the start, and after each pass that changed the module.
  std::function<void(const Pass*, const Module&)> on_change;
};

}  // namespace headrace
