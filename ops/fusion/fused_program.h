#pragma once

#include <functional>
#include <optional>

#include <headrace/graph.h>

#include "ops/elementwise/elementwise_op.h"
#include "ops/shapes/reductions.h"
#include "ops/shapes/slices.h"

namespace headrace {

/// A fused region in the few kinds of instruction that a back end must know. It holds for any
/// shapes. Arithmetic on 16-bit floats is spelled as casts around an op on float, so that it rounds
/// where the unfused op does.
struct FusedProgram {
  enum class Kind : std::uint8_t {
    // These lie in memory.
    kInput,  // the first instructions, in order
    kConstant,
    kCount,    // of the elements that a reduction of operand 0 would combine into one
    kView,     // of operand 0, an input or a constant
    kProduct,  // of two such
    // These are computed, an element at a time.
    kOp,
    kCast,
    kReduce,
  };

  using Shapes = std::span<const Shape>;

  struct Instruction {
    bool is_computed() const { return kind >= Kind::kOp; }

    Kind kind;
    DType dtype;
    std::vector<int> operands = {};
    /// From the operands' shapes; throws where the unfused op would, or fused code does not apply.
    /// Without a rule they broadcast.
    std::function<View(Shapes)> shape_rule = {};
    std::string op = {};
    IntegerRule rule = IntegerRule::kAny;  // what must still be checked
    Tensor constant = {};
    Reduction reduction = {};
    Dims axes = {};
  };

  /// Nothing if the body has a node that does not belong in a fused region.
  static std::optional<FusedProgram> lower(const Graph& body);

  bool has(Kind kind) const;
  bool may_fail() const;

  std::vector<Instruction> instructions;
  std::vector<int> outputs;       // all different, and computed
  const Node* product = nullptr;  // in the body; there is at most one
};

}  // namespace headrace
