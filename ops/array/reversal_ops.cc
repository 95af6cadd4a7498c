#include <headrace/batching.h>

#include "ops/shapes/schemas.h"

namespace headrace {

void add_reversal_ops(OpRegistry& ops) {
  ops.add(OpDef("Reverse", "tensor: T, dims: bool -> output: T").shape(first_input_shape));
  ops.add(OpDef("ReverseV2", "tensor: T, axis: Tidx -> output: T")
              .shape(first_input_shape)
              .batches(batch_along_axes));
  ops.add(
      OpDef("Roll", "input: T, shift: Tshift, axis: Taxis -> output: T").shape(first_input_shape));
  ops.add(OpDef("ReverseSequence", "input: T, seq_lengths: Tlen -> output: T")
              .attr("batch_dim", 0)
              .shape(first_input_shape));
}

}  // namespace headrace
