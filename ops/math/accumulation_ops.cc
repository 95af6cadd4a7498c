#include <headrace/batching.h>

#include "core/fail.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Running totals, norms and histograms by row.
namespace headrace {
namespace {

Shape dense_bincount_rule(const Node& node) {
  const Shape& input = node.inputs[0].shape();
  require_rank(node.inputs[1].shape(), 0, "the size");
  if (input.rank() > 2) reject("the values can have rank 2 at most, not {}", input.rank());
  const auto size = constant_dims(node, 1);
  return chained_shape(sub_shape(input, 0, input.rank() == 2 ? 1 : 0),
                       size ? filled_shape(*size) : Shape::of_rank(1));
}

}  // namespace

void add_accumulation_ops(OpRegistry& ops) {
  for (const char* name : {"Cumsum", "Cumprod", "CumulativeLogsumexp"}) {
    ops.add(OpDef(name, "x: T, axis: Tidx -> out: T")
                .attr("exclusive", false)
                .attr("reverse", false)
                .shape(first_input_shape)
                .batches(batch_along_axes));
  }
  ops.add(OpDef("EuclideanNorm", "input: T, reduction_indices: Tidx -> output: T")
              .attr("keep_dims", false)
              .shape(reduction_shape));
  ops.add(OpDef("DenseBincount", "input: Tidx, size: Tidx, weights: T -> output: T")
              .attr("binary_output", false)
              .shape(dense_bincount_rule));
}

}  // namespace headrace
