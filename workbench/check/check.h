#pragma once

#include "workbench/check/experiment.h"

namespace headrace::workbench {

/// Runs the subject with the baseline and with the passes, on its feeds and on seeded ones, and
/// then each rewrite by itself. {"ok", "verdict", "pass", "rewrite", ...}, as docs/check.md
/// describes.
Json check(Subject subject, const CheckOptions& options, const Progress& progress);
/// The same, on `count` generated graphs, up to the first that shows a difference.
Json check_random(int count, const CheckOptions& options, const Progress& progress);

}  // namespace headrace::workbench
