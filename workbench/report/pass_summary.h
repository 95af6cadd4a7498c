#pragma once

#include "workbench/subject.h"

namespace headrace::workbench {

/// So that one optimized module serves both `run` and the init runs before it.
Signature with_init_runs(Signature run, const std::vector<std::string>& inits,
                         const std::vector<std::string>& init_feeds);

/// Those of its functions included.
int count_all_nodes(const Module& module);

/// {"nodes_before", "nodes_after", "passes"}, as `opt --json` begins.
Json pass_summary(int nodes_before, const Module& after, const PassReport& report);

/// Runs the passes for a subject's signature, and adds "explanation" and perhaps "changes".
Json explain_passes(const Subject& subject, const SessionOptions& options, bool wants_changes);

}  // namespace headrace::workbench
