#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

/// The shapes of an element's components, where the handle comes straight from a queue that has
/// any.
std::vector<Shape> queued_shapes(const Node& node) {
  const std::size_t count = node.attr<Attr::List>("component_types").size();
  const Node& queue = *node.inputs[0].node;
  std::vector<Shape> shapes;
  if (queue.op == "FIFOQueueV2") shapes = queue.list_attr<Shape>("shapes");
  if (shapes.size() != count || !std::ranges::all_of(shapes, &Shape::is_fully_known))
    shapes.assign(count, Shape::unknown());
  return shapes;
}

std::vector<Shape> queued_batch_shapes(const Node& node) {
  require_rank(node.inputs[1].shape(), 0, "the number of elements");
  const auto count = constant_dims(node, 1);
  const bool is_known = node.op == "QueueDequeueManyV2" && count && (*count)[0] >= 0;
  std::vector<Shape> shapes = queued_shapes(node);
  for (Shape& shape : shapes) {
    if (shape.has_rank()) shape.insert(0, is_known ? (*count)[0] : kUnknownDim);
  }
  return shapes;
}

OpDef waiting_queue_op(const char* name, std::string_view signature) {
  return OpDef(name, signature, kStateful | kUnbounded).attr("timeout_ms", -1);
}

}  // namespace

void add_queue_ops(OpRegistry& ops) {
  ops.add(OpDef("FIFOQueueV2", "-> handle: resource", kStateful)
              .attr("shapes", Attr::List())
              .attr("capacity", -1)
              .attr("container", "")
              .attr("shared_name", "")
              .shape(scalar_shape)
              .cost(no_cost));
  for (const char* name : {"QueueEnqueueV2", "QueueEnqueueManyV2"})
    ops.add(waiting_queue_op(name, "handle: resource, components: *Tcomponents ->"));
  ops.add(waiting_queue_op("QueueDequeueV2", "handle: resource -> components: *component_types")
              .shapes(queued_shapes));
  for (const char* name : {"QueueDequeueManyV2", "QueueDequeueUpToV2"}) {
    ops.add(waiting_queue_op(name, "handle: resource, n: int32 -> components: *component_types")
                .shapes(queued_batch_shapes));
  }
  ops.add(OpDef("QueueCloseV2", "handle: resource ->", kStateful | kUnbounded)
              .attr("cancel_pending_enqueues", false));
  ops.add(OpDef("QueueSizeV2", "handle: resource -> size: int32", kStateful).shape(scalar_shape));
  ops.add(OpDef("QueueIsClosedV2", "handle: resource -> is_closed: bool", kStateful)
              .shape(scalar_shape));
}

}  // namespace headrace
