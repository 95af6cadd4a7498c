#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

OpDef variable(std::string name, std::string_view signature) {
  return OpDef(std::move(name), signature, kStateful)
      .attr("container", "")
      .attr("shared_name", "")
      .cost(no_cost);
}

}  // namespace

// What is read from a variable has no static shape, since an assignment may change it.
void add_variable_ops(OpRegistry& ops) {
  for (const char* name : {"Variable", "VariableV2"}) ops.add(variable(name, "-> ref: &dtype"));
  ops.add(
      OpDef("Snapshot", "input: T -> output: T", kStateful).shape(first_input_shape).cost(no_cost));
  ops.add(OpDef("IsVariableInitialized", "ref: &dtype -> is_initialized: bool", kStateful)
              .shape(scalar_shape));
  ops.add(OpDef("Assign", "ref: &T, value: T -> output_ref: &T", kStateful)
              .attr("validate_shape", true)
              .attr("use_locking", true));
  for (const char* name : {"AssignAdd", "AssignSub"}) {
    ops.add(
        OpDef(name, "ref: &T, value: T -> output_ref: &T", kStateful).attr("use_locking", false));
  }

  ops.add(variable("VarHandleOp", "-> resource: resource").shape(scalar_shape));
  ops.add(OpDef("ReadVariableOp", "resource: resource -> value: dtype", kStateful).cost(no_cost));
  ops.add(OpDef("VarIsInitializedOp", "resource: resource -> is_initialized: bool", kStateful)
              .shape(scalar_shape));
  ops.add(OpDef("VariableShape", "input: resource -> output: out_type", kStateful)
              .attr("out_type", DType::kInt32)
              .shape([](const Node& /*node*/) { return Shape::of_rank(1); }));
  ops.add(OpDef("DestroyResourceOp", "resource: resource ->", kStateful)
              .attr("ignore_lookup_error", true));
  ops.add(OpDef("AssignVariableOp", "resource: resource, value: dtype ->", kStateful)
              .attr("validate_shape", false));
  for (const char* name : {"AssignAddVariableOp", "AssignSubVariableOp"}) {
    ops.add(OpDef(name, "resource: resource, value: dtype ->", kStateful));
  }
}

}  // namespace headrace
