#include <headrace/batching.h>
#include <headrace/rewriter.h>

#include "ops/elementwise/elementwise.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape broadcast_inputs(const Node& node) {
  Shape shape;
  for (const Value& input : node.inputs) shape = broadcast_shape(shape, input.shape());
  return shape;
}

Shape merged_inputs(const Node& node, int first) {
  Shape shape = Shape::unknown();
  for (const Value& input : std::span(node.inputs).subspan(first)) {
    shape = shape.merged_with(input.shape());
  }
  return shape;
}

bool always_broadcasts(const Node& node) {
  const auto count_if = [&](auto test) { return std::ranges::count_if(node.inputs, test); };
  if (count_if([](const Value& input) { return !input.shape().is_scalar(); }) <= 1) return true;
  return count_if([](const Value& input) { return !input.shape().is_fully_known(); }) == 0 &&
         succeeds([&] { broadcast_inputs(node); });
}

Shape elementwise_shape(const Node& node) {
  return result_on_mismatch(node).has_value() && !always_broadcasts(node) ? Shape::unknown()
                                                                          : broadcast_inputs(node);
}

bool always_obeys(IntegerRule rule, const Value& operand) {
  return rule == IntegerRule::kAny || !contains(kInts, operand.dtype()) ||
         (operand.constant() && succeeds([&] { check_operand(rule, *operand.constant()); }));
}

const std::map<std::string_view, ElementwiseOp>& elementwise_table() {
  static const auto* const table = [] {
    auto* ops = new std::map<std::string_view, ElementwiseOp>;
    lane::for_each_elementwise_op(
        [&](const ElementwiseOp& op, auto... /*formulas*/) { ops->emplace(op.name, op); });
    return ops;
  }();
  return *table;
}

std::vector<Value> multiply_then_add(const Node& node, Rewriter& rewriter) {
  const Value product = rewriter.add("Mul", {node.inputs[0], node.inputs[1]});
  return {rewriter.add("AddV2", {product, node.inputs[2]})};
}

OpDef elementwise_def(const ElementwiseOp& op) {
  OpDef def(op.name, op.signature, kElementwise | (op.commutes ? kCommutative : 0));
  if (op.parameter.name) def.attr(op.parameter.name, op.parameter.default_value);
  if (def.name == "_MulAdd") def.exported_as(multiply_then_add);
  if (op.first || op.rest) {
    def.sensitivity([&op](const Node& /*node*/, int input) {
      return (input == 0 ? op.first : op.rest).value_or(Sensitivity::kSmooth);
    });
  }
  return def.shape(elementwise_shape)
      .fuses_as(FusionRole::kElementwise)
      .cost([&op](const Node& node) {
        return op.ns_per_float * static_cast<double>(node.outputs[0].shape.num_elements());
      })
      .cannot_fail_if([&op](const Node& node) {
        return always_broadcasts(node) && always_obeys(op.rule, node.inputs.back());
      });
}

BatchedValues batch_select(BatchedNode& batch) {
  BatchedNode::require(batch.shape(1).is_fully_known() && batch.shape(1) == batch.shape(2) &&
                       (batch.rank(0) == 0 || batch.shape(0) == batch.shape(1)));
  batch.align_ranks();
  return batch.done("SelectV2");
}

}  // namespace

void check_operand(IntegerRule rule, const Tensor& operand) {
  dispatch(kInts, operand.dtype(), [&]<class T>() {
    for (const T value : operand.values<T>()) {
      if (rule == IntegerRule::kNonZero && value == 0) reject("integer division by zero");
      if (rule == IntegerRule::kNonNegative && lane::is_negative(value))
        reject("an integer cannot be raised to the power {}", value);
    }
  });
}

std::optional<bool> result_on_mismatch(const Node& node) {
  constexpr std::string_view kAttr = "incompatible_shape_error";
  if (!node.attrs.contains(kAttr) || node.attr<bool>(kAttr)) return std::nullopt;
  if (node.op == "Equal" || node.op == "NotEqual") return node.op == "NotEqual";
  return std::nullopt;
}

const ElementwiseOp* find_elementwise_op(std::string_view name) {
  const auto found = elementwise_table().find(name);
  return found == elementwise_table().end() ? nullptr : &found->second;
}

Tensor parameter_operand(const Node& node) {
  const char* name = find_elementwise_op(node.op)->parameter.name;
  return name ? cast(Tensor::scalar(node.attr<float>(name)), node.inputs[0].dtype()) : Tensor();
}

void add_elementwise_ops(OpRegistry& ops) {
  for (const auto& entry : elementwise_table()) ops.add(elementwise_def(entry.second));
  ops.add(OpDef("Cast", "x: SrcT -> y: DstT", kElementwise)
              .attr("Truncate", false)
              .shape(first_input_shape)
              .cannot_fail_if(always)
              .fuses_as(FusionRole::kElementwise));
  // These two do not broadcast.
  ops.add(OpDef("AddN", "inputs: N*T -> sum: T")
              .shape([](const Node& node) { return merged_inputs(node, 0); })
              .fuses_as(FusionRole::kElementwise)
              .batches(batch_all_inputs));
  ops.add(OpDef("Select", "condition: bool, t: T, e: T -> output: T")
              .shape([](const Node& node) { return merged_inputs(node, 1); })
              .fuses_as(FusionRole::kElementwise)
              .batches(batch_select));
}

}  // namespace headrace
