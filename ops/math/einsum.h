#pragma once

#include <span>
#include <string>
#include <vector>

#include <headrace/node.h>

namespace headrace {

/// How an Einsum is computed. It follows from the equation and the ranks, never from the sizes, so
/// the kernel and the nodes that `einsum_lowering` writes take the same steps and round alike.
struct EinsumPlan {
  /// What is done to an input, in this order, to make it a factor of the product.
  struct Operand {
    int input = 0;
    /// For each axis of the input, its axis in the diagonal. Empty unless a label is repeated.
    Dims diagonal;
    Dims summed_axes;
    /// Gives the batch axes, then the rows, then the columns. Empty if that is their order.
    Dims permutation;
    int row_rank = 0;
    /// Whether the product takes the matrices transposed.
    bool is_flipped = false;
  };

  /// The axes of `operands[side]`, once it is permuted, that are neither batch nor contracted.
  std::pair<int, int> free_axes(int side, int rank) const;

  /// One or two. The product's axes are the batch, then the free axes of each in turn.
  std::vector<Operand> operands;
  int batch_rank = 0;
  int contracted_rank = 0;
  /// Which batch axes come from an ellipsis, and so may broadcast.
  std::vector<bool> broadcasts;
  /// From the product to the output without its repeated labels. Empty if nothing moves.
  Dims permutation;
  /// As in an operand, for an output that repeats a label and is zero off its diagonal.
  Dims diagonal;
};

/// The equation of an Einsum node.
class Einsum {
 public:
  explicit Einsum(const Node& node);

  /// Shapes may be partly unknown. Throws if no run could succeed.
  Shape output_shape(std::span<const Shape> inputs) const;
  /// For shapes of known ranks that `output_shape` accepts.
  EinsumPlan plan(std::span<const Shape> inputs) const;

 private:
  /// A label for each axis of each input, and then of the output.
  std::vector<Dims> labels(std::span<const Shape> inputs) const;

  std::string equation_;
  std::vector<std::string> terms_;  // the output's last; an ellipsis is one dot
  bool may_flip_;
};

std::vector<Shape> einsum_operand_shapes(const Node& node);

}  // namespace headrace
