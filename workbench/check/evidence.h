#pragma once

#include "workbench/check/experiment.h"

namespace headrace::workbench {

/// What the checks of one or more graphs have shown.
struct Evidence {
  Tally whole;  // of the graphs themselves
  int rewrites_alone = 0;
  int trials_alone = 0;
  int graphs = 0;
  std::map<std::string, int> rewrites;
  std::string cause;  // of a trial that a graph did not accept
  Json blame;         // null until a difference is found

  /// In a form that another process can `add` to its own.
  Json part() const;
  /// Takes in the part of graphs that come after ours.
  void add(const Json& part);
  /// `named` are the passes that must have fired for the verdict to be "ok".
  Json report(const std::vector<const Pass*>& named) const;
};

}  // namespace headrace::workbench
