#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <headrace/node.h>

// The shapes of TensorFlow's fused LSTM and GRU ops, for inference and kernels alike.
namespace headrace {

/// A size is kUnknownDim where no input states it.
struct BlockCellSizes {
  std::int64_t steps = kUnknownDim;
  std::int64_t batch = kUnknownDim;
  std::int64_t inputs = kUnknownDim;
  std::int64_t cells = kUnknownDim;
};

class BlockCellShapes {
 public:
  explicit BlockCellShapes(const Node& node);

  /// Throws unless the inputs fit together.
  BlockCellSizes sizes_of(std::span<const Shape> inputs) const;
  std::vector<Shape> outputs(const BlockCellSizes& sizes) const;

 private:
  const OpDef* def_;
  std::vector<std::string_view> input_axes_;
  std::vector<std::string_view> output_axes_;
};

}  // namespace headrace
