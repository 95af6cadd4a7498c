#pragma once

#include <headrace/graph.h>

namespace headrace {

/// On a ShardDataset that deals, and that need not keep the pipeline's order or its batches.
inline constexpr const char* kByFilesAttr = "_by_files";

/// Moves each such shard to the earliest place at which the shards still have each record once.
void split_by_files(Module& module);

}  // namespace headrace
