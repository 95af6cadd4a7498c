#include <headrace/analysis.h>
#include <headrace/batching.h>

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

/// TensorFlow's calls declare no shapes. Those that a pass has worked out are checked in each run.
std::vector<Shape> call_shapes(const Node& node) {
  const std::size_t count = node.attr<Attr::List>("Tout").size();
  if (node.attrs.contains(kResultShapesAttr)) {
    std::vector<Shape> shapes = node.list_attr<Shape>(kResultShapesAttr);
    const auto is_valid = [](const Shape& shape) {
      return std::ranges::all_of(shape, [](std::int64_t dim) { return dim >= kUnknownDim; });
    };
    if (shapes.size() == count && std::ranges::all_of(shapes, is_valid)) return shapes;
  }
  return {count, Shape::unknown()};
}

BatchedValues batch_ensure_shape(BatchedNode& batch) {
  Shape shape = batch.node.attr<Shape>("shape");
  if (!batch.node.may_fail()) return {{batch.operands[0], true}};
  shape.insert(0, kUnknownDim);
  batch.attrs.at("shape") = shape;
  return batch.done();
}

/// The message is not needed, since a block that fails is run again element by element.
BatchedValues batch_assert(BatchedNode& batch) {
  BatchedNode::require(batch.rank(0) == 0);
  batch.make_blocks(1);
  const Value all = batch.add("All", {batch.operands[0], batch.constant(Tensor::scalar(0))});
  batch.operands = {all, all};
  return batch.done("Assert");
}

}  // namespace

void add_call_ops(OpRegistry& ops) {
  // All are stateful, since nothing stops the function of a stateless form from having effects.
  for (const char* name : {"PartitionedCall", "StatefulPartitionedCall"}) {
    ops.add(OpDef(name, "args: *Tin -> output: *Tout", kStateful)
                .calls("f")
                .attr("config", "")
                .attr("config_proto", "")
                .attr("executor_type", "")
                .shapes(call_shapes));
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
  ops.add(OpDef("Assert", "condition: bool, data: *T ->", kStateful)
              .attr("summarize", 3)
              .batches(batch_assert));
  // What is left of a parameter's declared shape once its function is inlined.
  ops.add(OpDef("EnsureShape", "input: T -> output: T")
              .shape(ensured_shape)
              .cost(no_cost)
              .cannot_fail_if(has_ensured_shape)
              .batches(batch_ensure_shape));
}

}  // namespace headrace
