#include <headrace/session.h>

#include "core/fail.h"
#include "core/process/graph_work.h"

namespace headrace {
namespace {

Shape pinned_shape(const Value& input, const Shape& shape) {
  if (!input.node->op.starts_with("Placeholder"))
    reject("{} is not a placeholder", input.node->describe());
  if (std::ranges::any_of(shape, [](std::int64_t dim) { return dim < kUnknownDim; }))
    reject("{} has a negative size", to_string(shape));
  if (!input.shape().is_compatible_with(shape))
    reject("{} does not fit its shape, {}", to_string(shape), to_string(input.shape()));
  return input.shape().merged_with(shape);
}

}  // namespace

Module with_input_shapes(const Module& module, const std::map<std::string, Shape>& shapes) {
  const GraphWork work;
  const Graph& source = module.graph;
  std::map<const Node*, Shape> pins;
  for (const auto& [name, shape] : shapes) {
    try {
      const Value input = source.value(name);
      if (!pins.emplace(input.node, pinned_shape(input, shape)).second) reject("it is given twice");
    } catch (...) {
      rethrow_in(fmt::format("the shape for '{}'", name));
    }
  }

  Module result(source.ops());
  result.functions = module.functions;
  result.producer = module.producer;
  result.interface = module.interface;
  std::vector<const Node*> copies(source.id_limit());
  try {
    for (const Node* node : source.nodes()) {
      NodeSpec spec = source.spec_of(*node, copies);
      if (const auto pin = pins.find(node); pin != pins.end())
        spec.attrs.insert_or_assign("shape", pin->second);
      copies[node->id] = &result.graph.add(std::move(spec));
    }
  } catch (...) {
    rethrow_in("with the given shapes");
  }
  return result;
}

}  // namespace headrace
