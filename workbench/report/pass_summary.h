#pragma once

#include "workbench/subject.h"

namespace headrace::workbench {

/// Those of its functions included.
int count_all_nodes(const Module& module);

/// {"nodes_before", "nodes_after", "passes"}, as `opt --json` begins.
Json pass_summary(int nodes_before, const Module& after, const PassReport& report);

/// Runs the passes for a subject's signature, and adds "explanation" and perhaps "changes".
Json explain_passes(const Subject& subject, const SessionOptions& options, bool wants_changes);

}  // namespace headrace::workbench
