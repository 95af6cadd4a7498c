#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Ops whose result is zero but for a regular part.
namespace headrace {

void add_masking_ops(OpRegistry& ops) {
  ops.add(OpDef("StridedSliceGrad",
                "shape: Index, begin: Index, end: Index, strides: Index, dy: T -> output: T")
              .attr("begin_mask", 0)
              .attr("end_mask", 0)
              .attr("ellipsis_mask", 0)
              .attr("new_axis_mask", 0)
              .attr("shrink_axis_mask", 0)
              .shape([](const Node& node) { return listed_shape(node, 0); }));
  ops.add(OpDef("MatrixBandPart", "input: T, num_lower: Tindex, num_upper: Tindex -> band: T")
              .shape(first_input_shape));
}

}  // namespace headrace
