#pragma once

#include "formats/saved_model/export/checkpoint_writer.h"

namespace headrace {

/// TensorFlow restores a dense table by taking the saved matrices for its buckets, so each entry
/// must lie where TensorFlow's hash would have put it. `entries` has a row for each.
SavedState::Table in_tensorflow_buckets(const SavedState::Table& entries, const Tensor& empty_key);

}  // namespace headrace
