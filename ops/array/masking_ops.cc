#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Ops whose result is zero but for a regular part.
namespace headrace {

void add_masking_ops(OpRegistry& ops) {
  ops.add(with_slice_masks(
              OpDef("StridedSliceGrad",
                    "shape: Index, begin: Index, end: Index, strides: Index, dy: T -> output: T"))
              .shape([](const Node& node) { return listed_shape(node, 0); }));
  ops.add(OpDef("MatrixBandPart", "input: T, num_lower: Tindex, num_upper: Tindex -> band: T")
              .shape(first_input_shape));
}

}  // namespace headrace
