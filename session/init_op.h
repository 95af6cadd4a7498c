#pragma once

#include "formats/saved_model/saved_model_reader.h"

namespace headrace {

/// Changes the graph so that tables get their saved contents once in each session, when one of them
/// is first needed. Comes before `apply_init_op`.
void apply_table_imports(RestoredModel& restored);

/// Gives the model's variables and tables what its init op would. If that has no table, reads no
/// file and is sure to end, it runs now. Otherwise the graph is changed to run it once in each
/// session, when a table, or a variable that it may set, is first needed.
void apply_init_op(RestoredModel& restored);

}  // namespace headrace
