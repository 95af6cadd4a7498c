#pragma once

#include "workbench/report/rewrite_kinds.h"

namespace headrace::workbench {

/// For a terminal: under each pass its commonest kinds, each with its count and a short diff.
std::string summarize_changes(const std::vector<RewriteKind>& kinds);

}  // namespace headrace::workbench
