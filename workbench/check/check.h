#pragma once

#include "workbench/check/experiment.h"

namespace headrace::workbench {

/// Runs the subject with the baseline and with the passes, on its feeds and on seeded ones, and
/// then each rewrite by itself. {"ok", "verdict", "pass", "rewrite", ...}, as docs/guide/check.md
/// describes.
Json check(Subject subject, const CheckOptions& options, const Progress& progress);
/// The same, on `count` generated graphs, up to the first that shows a difference.
Json check_random(int count, const CheckOptions& options, const Progress& progress);

/// `check_random` in steps. Its graphs come in blocks that share nothing, so any process can check
/// any block. Throws if the options are wrong.
int random_block_count(int count, const CheckOptions& options);
/// The result's "blame" is null unless the block shows a difference.
Json check_random_block(int count, int block, const CheckOptions& options,
                        const Progress& progress);
/// Takes the blocks' results in order, up to the first with a difference.
Json join_random_blocks(const std::vector<Json>& parts, const SessionOptions& session);

}  // namespace headrace::workbench
