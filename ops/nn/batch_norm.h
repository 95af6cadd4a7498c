#pragma once

#include <headrace/node.h>

namespace headrace {

/// FusedBatchNorm and its later versions.
inline constexpr std::array kBatchNormOps = {"FusedBatchNorm", "FusedBatchNormV2",
                                             "FusedBatchNormV3"};

/// The attributes of a batch norm, for inference, the kernel and folding alike.
struct BatchNorm {
  enum Input : std::uint8_t { kX, kScale, kOffset, kMean, kVariance };

  explicit BatchNorm(const Node& node);

  int channel_axis() const { return channels_first ? 1 : rank - 1; }
  /// The number of channels, which may be unknown. Throws unless the inputs' shapes fit together.
  std::int64_t channels(std::span<const Shape, 5> inputs) const;
  /// Training with a factor of 1 replaces the given mean and variance, which may then be empty.
  bool reads_statistics() const { return !is_training || average_factor != 1; }

  int rank;
  bool channels_first;
  bool is_training;
  float epsilon;
  float average_factor;  // the weight of this batch in the running statistics
};

}  // namespace headrace
