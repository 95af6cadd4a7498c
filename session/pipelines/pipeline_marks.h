#pragma once

#include <headrace/graph.h>

namespace headrace {

/// Writes on the stages what their kernels must know of the pipeline as it was written. That comes
/// before the passes, so that no pass changes a random order.
void mark_pipelines(Module& module);

}  // namespace headrace
