#pragma once

#include <optional>

#include <headrace/node.h>

namespace headrace {

/// For an op whose every output channel is a weighted sum, with weights of its own: where those
/// are. Scaling them scales the channel.
struct WeightLayout {
  int input;       // the one that holds the weights
  int first_axis;  // the weights' axes from here to `last_axis`, taken as one, count the channels
  int last_axis;
  int output_rank;
  int channel_axis;  // of the output
};

/// Nothing for any other op.
std::optional<WeightLayout> weight_layout(const Node& node);

}  // namespace headrace
