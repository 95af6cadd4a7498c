#pragma once

#include "workbench/report/rewrite_kinds.h"

namespace headrace::workbench {

/// "square (Square) -> Mul(x, x)" for a rewrite, and "filter_2: its input has ..." for a near miss.
std::string describe_event(const PassEvent& event);

/// A module's `.hr` lines, each under the name of its function, with long tensors cut short.
using Listing = std::vector<std::pair<std::string, std::string>>;

/// Watches a pipeline, to tell afterwards what it did.
class Explanation {
 public:
  /// Valid while this object is. A diff costs a listing of the module after each pass.
  PassHooks hooks(bool wants_diffs);

  /// [{"pass", "function", "node", "fired", "text"}], in order. A near miss is listed once, and not
  /// at all if the same pass rewrote the node later.
  Json events() const;
  /// [{"pass", "diff"}], for each pass that changed something.
  const Json& diffs() const { return diffs_; }
  /// For a terminal: the diffs if they are short, and otherwise each distinct rewrite once.
  std::string changes_text() const;

 private:
  std::vector<PassEvent> events_;
  Listing last_;
  RewriteKinds kinds_;
  Json diffs_ = Json::array();
};

}  // namespace headrace::workbench
