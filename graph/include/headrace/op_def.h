#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/attr.h>

namespace headrace {

struct Node;
struct Value;
class Rewriter;

/// What passes and the executor may assume of an op. An op without kStateful is pure: its outputs
/// depend only on its inputs and attributes.
enum Trait : std::uint16_t {  // NOLINT(performance-enum-size): room for more traits
  kStateful = 1 << 0,         // reads or changes state, so is never merged, folded or dropped
  kElementwise = 1 << 1,      // each output element depends on one element of each broadcast input
  kForwardsInput = 1 << 2,    // output i is input i
  kReadsOnlyShape = 1 << 3,
  kBoundary = 1 << 4,   // an input or output of its graph, which passes leave in place
  kUnbounded = 1 << 5,  // may run for ever, until it is cancelled
  kUnknownOp = 1 << 6,  // not registered: nothing is known of it
};

/// One named input or output, which may stand for several tensors.
struct ArgDef {
  std::string name;
  DType dtype = DType::kUnknown;  // if fixed
  std::string type_attr;          // holds the dtype or, if `is_list`, a list of dtypes
  std::string count_attr;         // holds how many tensors there are, if not one
  bool is_list = false;
  bool is_ref = false;  // a `VariableV2` itself, not its value
};

/// An op's schema: `OpDef("MatMul", "a: T, b: T -> product: T").attr("transpose_a", false)`.
struct OpDef {
  /// An argument's type is a dtype (`int32`), a type attribute (`T`), several of one type (`N*T`),
  /// a list attribute (`*Targuments`) or a ref (`&T`). Attributes named by the inputs are inferred.
  OpDef(std::string name, std::string_view signature, unsigned traits = 0);

  OpDef& attr(std::string attr_name, Attr default_value);

  /// Declares an attribute that must name a function, or list several.
  OpDef& calls(std::string attr_name);

  /// For an op with one output. Shapes may be partly unknown; throws if they cannot be valid.
  /// Without a rule, outputs have unknown shapes.
  OpDef& shape(std::function<Shape(const Node&)> rule);
  OpDef& shapes(std::function<std::vector<Shape>(const Node&)> rule);

  /// Estimated nanoseconds on one core; called only where all shapes are known. Without a rule,
  /// the cost follows the number of elements.
  OpDef& cost(std::function<double(const Node&)> rule);

  /// Without a rule, a node of this op may always fail.
  OpDef& cannot_fail_if(std::function<bool(const Node&)> rule);

  /// For an op that TensorFlow lacks: adds nodes that it has and returns their values, which take
  /// the place of this op's when a GraphDef is written.
  OpDef& exported_as(std::function<std::vector<Value>(const Node&, Rewriter&)> rule);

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
};

/// Thread-safe. Definitions are never removed, so pointers to them stay valid.
class OpRegistry {
 public:
  /// Throws if the name is taken.
  void add(OpDef def);
  /// For an unregistered name, a definition with the traits kUnknownOp and kStateful.
  const OpDef& find(std::string_view name) const;
  std::vector<std::string> names() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, OpDef, std::less<>> defs_;
};

}  // namespace headrace
