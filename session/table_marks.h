#pragma once

#include <headrace/graph.h>

namespace headrace {

/// Gives `kFixedTableAttr` to the reads in functions that are sure to get a filled, immutable
/// table. Also names the tables that functions declare, so that two share one only if they ask to.
void mark_tables(Module& module);

}  // namespace headrace
