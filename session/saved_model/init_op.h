#pragma once

#include "formats/saved_model/saved_model_reader.h"

namespace headrace {

/// The keys of the variables that running `part` might change.
std::set<std::string> variables_set_by(Module part);

/// Changes the graph so that tables get their saved contents once in each session, when one of them
/// is first needed. Comes before `apply_init_op`.
void apply_table_imports(RestoredModel& restored);

/// Gives the model's variables and tables what its init op would. The initializers that have no
/// table, read no file and are sure to end run now. The graph is changed to run the others once in
/// each session, when a table, or a variable that they may set, is first needed.
void apply_init_op(RestoredModel& restored);

}  // namespace headrace
