#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/attr.h>

namespace headrace {

struct Node;
struct Value;
struct Type;
struct BatchedValue;
class BatchedNode;
class Expr;
class OpRegistry;
class Rewriter;

namespace detail {
class Composite;
}

/// What passes and the executor may assume of an op. An op without kStateful is pure: its outputs
/// depend only on its inputs and attributes.
enum Trait : std::uint16_t {  // NOLINT(performance-enum-size): room for more traits
  kStateful = 1 << 0,         // reads or changes state, so is never merged, folded or dropped
  kElementwise = 1 << 1,      // each output element depends on one element of each broadcast input
  kForwardsInput = 1 << 2,    // output i is input i
  kReadsOnlyShape = 1 << 3,
  kBoundary = 1 << 4,     // an input or output of its graph, which passes leave in place
  kUnbounded = 1 << 5,    // may run for ever, until it is cancelled
  kUnknownOp = 1 << 6,    // not registered: nothing is known of it
  kReadsBits = 1 << 7,    // its result shows the sign and the payload of a NaN
  kCommutative = 1 << 8,  // its two inputs can change places, unless they are strings
  kUnpacks = 1 << 9,      // widens stored weights, so a session folds it and `optimize` does not
};

/// What a node can be in a fused region.
enum class FusionRole : std::uint8_t {
  kNone,
  kElementwise,
  kReduction,  // also Softmax
  kSlice,      // of one of the region's inputs, which is then read where it lies
  kProduct,    // a matrix product or a convolution, of two of the region's inputs
};

/// What an op can make of a change in the last bit of a floating-point input.
enum class Sensitivity : std::uint8_t {
  kSmooth,
  kStep,  // a whole unit, as a floor or a comparison can
  kEdge,  // an infinity or a NaN, as a root, a logarithm, a divisor or an exponential can
};

/// One named input or output, which may stand for several tensors.
struct ArgDef {
  std::string name;
  DType dtype = DType::kUnknown;  // if fixed
  std::string type_attr;          // holds the dtype or, if `is_list`, a list of dtypes
  std::string count_attr;         // holds how many tensors there are, if not one
  bool is_list = false;
  bool is_ref = false;  // a `VariableV2` itself, not its value

  /// Whether it stands for any number of tensors.
  bool is_variadic() const { return is_list || !count_attr.empty(); }
};

/// An op's schema: `OpDef("MatMul", "a: T, b: T -> product: T").attr("transpose_a", false)`.
struct OpDef {
  /// An argument's type is a dtype (`int32`), a type attribute (`T`), several of one type (`N*T`),
  /// a list attribute (`*Targuments`) or a ref (`&T`). Attributes named by the inputs are inferred.
  /// Outputs that are left to `types` or `formula` are written `output: *`.
  OpDef(std::string name, std::string_view signature, unsigned traits = 0);

  OpDef& attr(std::string attr_name, Attr default_value);

  /// Declares an attribute that must name a function, or list several.
  OpDef& calls(std::string attr_name);

  /// For an op with one output. Shapes may be partly unknown; throws if they cannot be valid.
  /// Without a rule, outputs have unknown shapes.
  OpDef& shape(std::function<Shape(const Node&)> rule);
  OpDef& shapes(std::function<std::vector<Shape>(const Node&)> rule);

  /// For the signature `... -> output: *`: gives the number, dtypes and shapes of the outputs.
  OpDef& types(std::function<std::vector<Type>(const Node&)> rule);

  /// Estimated nanoseconds on one core; called only where all shapes are known. Without a rule,
  /// the cost follows the number of elements.
  OpDef& cost(std::function<double(const Node&)> rule);

  /// Without a rule, a node of this op may always fail.
  OpDef& cannot_fail_if(std::function<bool(const Node&)> rule);

  /// For an op that TensorFlow lacks: adds nodes that it has and returns their values, which take
  /// the place of this op's when a GraphDef is written.
  OpDef& exported_as(std::function<std::vector<Value>(const Node&, Rewriter&)> rule);

  /// Makes this a composite op, whose meaning is what `rule` builds from pure ops on `inputs`. That
  /// gives its shapes, its export and its fused code, and runs where it has no kernel. The rule
  /// sees the inputs' types and the values of small constants, and may be called at any time.
  using Formula = std::function<std::vector<Expr>(const Node&, const std::vector<Expr>& inputs)>;
  OpDef& formula(Formula rule);

  /// Lets fused regions take in its nodes. An op that is not built in can only be kElementwise, by
  /// a formula of such ops, and its kernel must give the same bits as that formula.
  OpDef& fuses_as(FusionRole role);

  /// Lets `vectorize` run it on many elements of a dataset at once; see <headrace/batching.h>.
  using BatchRule = std::function<std::vector<BatchedValue>(BatchedNode&)>;
  OpDef& batches(BatchRule rule);

  /// For the guards of inexact passes. Without a rule, a pure op with an integer or bool result is
  /// a step, a composite is as its formula, and any other op is smooth.
  OpDef& sensitivity(std::function<Sensitivity(const Node&, int input)> rule);

  std::string name;
  std::vector<ArgDef> inputs;
  std::vector<ArgDef> outputs;
  unsigned traits;
  Attrs defaults;
  std::vector<std::string> function_attrs;
  std::function<std::vector<Shape>(const Node&)> shape_rule;
  std::function<double(const Node&)> cost_rule;
  std::function<bool(const Node&)> cannot_fail_rule;
  std::function<std::vector<Value>(const Node&, Rewriter&)> export_rule;
  std::function<std::vector<Type>(const Node&)> type_rule;
  std::shared_ptr<detail::Composite> composite;  // null without a formula
  FusionRole fusion_role = FusionRole::kNone;
  BatchRule batch_rule;
  std::function<Sensitivity(const Node&, int input)> sensitivity_rule;
};

/// Thread-safe. Definitions are never removed, so pointers to them stay valid.
class OpRegistry {
 public:
  /// Throws if the name is taken.
  void add(OpDef def);
  /// The same, but takes over the name. Plans that were made earlier keep the op that they had.
  void replace(OpDef def);
  /// For an unregistered name, a definition with the traits kUnknownOp and kStateful.
  const OpDef& find(std::string_view name) const;
  std::vector<std::string> names() const;

 private:
  void insert(OpDef def, bool may_replace);

  mutable std::mutex mutex_;
  std::list<OpDef> all_;
  std::map<std::string, const OpDef*, std::less<>> defs_;
};

}  // namespace headrace
