#include "core/fail.h"
#include "ops/runtime/accelerator.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape declared_shape(const Node& node) { return shape_attr(node, "shape"); }

Shape const_shape(const Node& node) {
  const auto value = node.attrs.find("value");
  if (value != node.attrs.end() && value->second.get_if<OpaqueAttr>()) return Shape::unknown();
  const auto& tensor = node.attr<Tensor>("value");
  if (tensor.dtype() != node.attr<DType>("dtype")) {
    reject("its dtype is {}, but its value is {}", to_string(node.attr<DType>("dtype")),
           to_string(tensor.dtype()));
  }
  return tensor.shape();
}

std::vector<Shape> input_shapes(const Node& node) {
  std::vector<Shape> shapes;
  shapes.reserve(node.inputs.size());
  for (const Value& input : node.inputs) shapes.push_back(input.shape());
  return shapes;
}

OpDef trivial(std::string name, std::string_view signature, unsigned traits = 0) {
  return OpDef(std::move(name), signature, traits).cost(no_cost).cannot_fail_if(always);
}

}  // namespace

void add_basic_ops(OpRegistry& ops) {
  ops.add(trivial("Const", "-> output: dtype").shape(const_shape));
  ops.add(trivial("NoOp", "->"));
  // A buffer that a loop will fill. It is always zeroed, and stateful as in TensorFlow.
  ops.add(OpDef("Empty", "shape: int32 -> output: dtype", kStateful)
              .attr("init", false)
              .shape([](const Node& node) { return listed_shape(node, 0); }));
  for (const char* name : {"Identity", "StopGradient"}) {
    ops.add(trivial(name, "input: T -> output: T", kForwardsInput).shapes(input_shapes));
  }
  ops.add(trivial("IdentityN", "input: *T -> output: *T", kForwardsInput).shapes(input_shapes));

  ops.add(OpDef("Placeholder", "-> output: dtype", kBoundary)
              .attr("shape", Shape::unknown())
              .shape(declared_shape));
  ops.add(OpDef("PlaceholderWithDefault", "input: dtype -> output: dtype", kBoundary)
              .shape(declared_shape)
              .cost(no_cost));
  ops.add(trivial("_Arg", "-> output: T", kBoundary)
              .attr("shape", Shape::unknown())
              .shape(declared_shape));
  ops.add(trivial("_Retval", "input: T ->", kBoundary));
  for (const char* name : {kToDeviceOp, kToHostOp})
    ops.add(OpDef(name, "input: T -> output: T").shape(first_input_shape));
  ops.add(trivial("_Target", "->", kBoundary));
}

}  // namespace headrace
