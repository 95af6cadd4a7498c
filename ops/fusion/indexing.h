#pragma once

#include <functional>
#include <map>

#include <headrace/node.h>

#include "ops/fusion/index_map.h"

// Ops that only choose where to read, each defined by a formula. A GPU generates their kernels from
// it, alone or at the head of a region. The CPU has kernels of its own for them, and fuses none.
namespace headrace {

/// From the shapes of a read's operands. Throws where the op would.
using IndexRule = std::function<IndexMap(std::span<const Shape>)>;

/// What formulas are written with. Each call returns a value of the fused program.
class IndexingSteps {
 public:
  virtual ~IndexingSteps() = default;

  /// The node's input, which must lie in memory.
  virtual int stored_operand(const Node& node, int input) const = 0;
  virtual int constant(const Tensor& value) = 0;
  /// `checker` is the node to blame for a coordinate that fails, if one can.
  virtual int read(DType dtype, std::vector<int> operands, IndexRule rule, const Node* checker) = 0;
  virtual int converted(int value, DType dtype) = 0;
  virtual int compute(const char* op, int a, int b) = 0;

  /// A read of some of the node's inputs, which has the dtype of its result.
  int read_inputs(const Node& node, std::initializer_list<int> inputs, IndexRule rule,
                  bool may_fail = false);
};

struct IndexingOp {
  /// Gives the value of an output. It throws where the op would, or the formula does not apply.
  int (*formula)(const Node& node, int port, IndexingSteps& steps);
  /// The inputs whose values the formula needs, which must be constants by then.
  std::vector<int> parameters = {};
  /// Null if any node with constant parameters is better off in a region.
  bool (*gains_from_fusion)(const Node& node) = nullptr;
};

using IndexingOps = std::map<std::string, IndexingOp, std::less<>>;

const IndexingOps& indexing_ops();
const IndexingOp* find_indexing_op(std::string_view op);

/// Whether it is an indexing op that a region on a GPU should take in at its head.
bool is_indexing_head(const Node& node);

/// Whether a `_Resize` has a mode and a dtype that its formula covers.
bool is_resampled_by_formula(const Node& node);

/// The value of one of an indexing op's parameters.
const Tensor& indexing_parameter(const Node& node, int input);

void add_gather_formulas(IndexingOps& ops);
void add_layout_formulas(IndexingOps& ops);
void add_resize_formulas(IndexingOps& ops);

}  // namespace headrace
