#pragma once

#include "workbench/subject.h"

namespace headrace::workbench {

struct ProveOptions {
  /// Passes of rules, or single rules as `pass.rule`, with commas between them.
  std::string passes;
  double seconds = 60;        // for each rule
  std::string solver = "z3";  // a program; empty for none
  std::string reduce;         // where to write the first counterexample
};

/// Tells of each rule, with no graph, whether it is exact, only rounds differently, or is wrong.
/// {"ok", "verdict", "proved", "rules": [...]}, as docs/guide/rules.md describes.
Json prove(const ProveOptions& options, const Progress& progress);

/// Those that `prove` takes, as `pass.rule`. Throws if the options are wrong.
std::vector<std::string> rules_to_prove(const ProveOptions& options);
/// The report of `prove`, from the entries of its "rules". There is at least one.
Json join_proofs(const Json& reports);

}  // namespace headrace::workbench
