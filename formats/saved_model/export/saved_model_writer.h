#pragma once

#include "formats/saved_model/export/checkpoint_writer.h"

namespace headrace {

/// Writes the files of the model's source again, with a new checkpoint. That keeps all that we do
/// not read of them, such as TensorFlow 2's objects and the other meta graphs.
void write_as_loaded(const SavedModelSource& source, const SavedState& state,
                     const std::filesystem::path& folder);

/// Writes the model's own graph, as the one meta graph of a SavedModel of TensorFlow 1's kind.
void write_rebuilt(const SavedModel& model, const SavedState& state,
                   const std::filesystem::path& folder);

}  // namespace headrace
