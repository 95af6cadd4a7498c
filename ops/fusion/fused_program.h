#pragma once

#include <functional>
#include <optional>

#include <headrace/graph.h>

#include "ops/elementwise/elementwise_op.h"
#include "ops/fusion/indexing.h"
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
    kIndexed,  // read from any number of such, as `index_rule` says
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
    IndexRule index_rule = {};
    std::string checker = {};  // describes the node, if an index may be out of range
  };

  /// Nothing if the body has a node that does not belong in a fused region. Indexing ops
  /// belong only in a GPU's.
  static std::optional<FusedProgram> lower(const Graph& body, bool takes_indexing = false);

  bool has(Kind kind) const;
  bool may_fail() const;
  bool checks_indices() const;

  std::vector<Instruction> instructions;
  std::vector<int> outputs;       // all different, and computed
  const Node* product = nullptr;  // in the body; there is at most one
};

}  // namespace headrace
