#pragma once

#include <filesystem>

#include "formats/allowance.h"
#include "formats/saved_model/saver.h"

namespace headrace {

/// For a SavedModel without a saver, as TensorFlow 1's Hub modules are: what the checkpoint in its
/// `variables` folder holds under the variables' own names. One that it lacks gets no value.
RestoredState state_by_name(const Graph& graph, const std::filesystem::path& folder,
                            Allowance& allowance);

}  // namespace headrace
