#pragma once

#include "formats/saved_model/saved_model.pb.h"
#include "formats/saved_model/saver.h"

namespace headrace {

/// `tf.saved_model.save` gives each variable of Keras 3 two nodes: the saver restores one, and the
/// signatures use the other. TensorFlow 2 goes by its record of objects and never notices. This
/// makes each pair one variable, in the graph and in `state`.
void join_twin_variables(const proto::ObjectGraph& objects, const std::filesystem::path& folder,
                         Graph& graph, RestoredState& state);

}  // namespace headrace
