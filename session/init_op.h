#pragma once

#include "formats/saved_model/saved_model_reader.h"

namespace headrace {

/// Gives the model's variables what its init op would. If that reads no file and is sure to end,
/// it runs now. Otherwise the graph is changed to run it once in each session, when a variable that
/// it may set is first needed.
void apply_init_op(RestoredModel& restored);

}  // namespace headrace
