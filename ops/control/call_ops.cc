#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape ensured_shape(const Node& node) {
  return node.inputs[0].shape().merged_with(shape_attr(node, "shape"));
}

bool has_ensured_shape(const Node& node) {
  const Shape& given = node.inputs[0].shape();
  const Shape wanted = shape_attr(node, "shape");
  return given.is_compatible_with(wanted) && given.merged_with(wanted) == given;
}

/// Old graphs leave `output_shapes` empty.
std::vector<Shape> branch_shapes(const Node& node) {
  std::vector<Shape> shapes = output_shapes_attr(node);
  if (shapes.empty())
    shapes.resize(node.attr<Attr::List>(node.def->outputs[0].type_attr).size(), Shape::unknown());
  return shapes;
}

}  // namespace

void add_call_ops(OpRegistry& ops) {
  // All are stateful, since nothing stops the function of a stateless form from having effects.
  for (const char* name : {"PartitionedCall", "StatefulPartitionedCall"}) {
    ops.add(OpDef(name, "args: *Tin -> output: *Tout", kStateful)
                .calls("f")
                .attr("config", "")
                .attr("config_proto", "")
                .attr("executor_type", ""));
  }
  for (const char* name : {"If", "StatelessIf"}) {
    ops.add(OpDef(name, "cond: Tcond, input: *Tin -> output: *Tout", kStateful)
                .calls("then_branch")
                .calls("else_branch")
                .attr("output_shapes", Attr::List())
                .shapes(branch_shapes));
  }
  for (const char* name : {"Case", "StatelessCase"}) {
    ops.add(OpDef(name, "branch_index: int32, input: *Tin -> output: *Tout", kStateful)
                .calls("branches")
                .attr("output_shapes", Attr::List())
                .shapes(branch_shapes));
  }
  for (const char* name : {"While", "StatelessWhile"}) {
    ops.add(OpDef(name, "input: *T -> output: *T", kStateful | kUnbounded)
                .calls("cond")
                .calls("body")
                .attr("output_shapes", Attr::List())
                .attr("parallel_iterations", 10)
                .shapes(branch_shapes));
  }
  ops.add(OpDef("Assert", "condition: bool, data: *T ->", kStateful).attr("summarize", 3));
  // What is left of a parameter's declared shape once its function is inlined.
  ops.add(OpDef("EnsureShape", "input: T -> output: T")
              .shape(ensured_shape)
              .cost(no_cost)
              .cannot_fail_if(has_ensured_shape));
}

}  // namespace headrace
