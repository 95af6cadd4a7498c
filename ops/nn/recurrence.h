#pragma once

#include <headrace/node.h>

namespace headrace {

/// The attributes of `_Recurrent`: an RNN, GRU or LSTM layer as ONNX defines them, with time as the
/// first axis. An empty tensor stands for an input that is left out.
struct Recurrence {
  enum Input : std::uint8_t { kX, kW, kR, kBias, kLengths, kInitialH, kInitialC, kPeepholes };
  enum class Cell : std::uint8_t { kRnn, kGru, kLstm };
  enum class Direction : std::uint8_t { kForward, kReverse, kBoth };

  struct Activation {
    enum Kind : std::uint8_t {
      kSigmoid,
      kTanh,
      kRelu,
      kAffine,
      kLeakyRelu,
      kThresholdedRelu,
      kScaledTanh,
      kHardSigmoid,
      kElu,
      kSoftsign,
      kSoftplus
    };
    Kind kind;
    float alpha = 0;
    float beta = 0;
  };

  explicit Recurrence(const Node& node);

  std::int64_t gates() const { return std::array{1, 3, 4}[static_cast<int>(cell)]; }
  std::int64_t directions() const { return direction == Direction::kBoth ? 2 : 1; }
  int activations_per_direction() const { return static_cast<int>(cell) + 1; }

  /// Of each step's output, and of the last hidden and cell states. Only an LSTM has the latter.
  std::vector<Shape> output_shapes(const Shape& x, const Shape& r) const;

  Cell cell;
  Direction direction;
  std::vector<Activation> activations;
  float clip;  // 0 for none
  bool couples_input_and_forget;
  bool is_linear_before_reset;
};

}  // namespace headrace
