#include "core/dispatch.h"
#include "ops/array/bitcast.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {

Shape bitcast_shape(const Shape& input, DType from, DType to) {
  // Bools are left out as a result, since most bytes are not one.
  if (!contains(kPlainTypes, from)) fail_unsupported(from);
  if (!contains(kNumbers | kHalves, to)) fail_unsupported(to);
  const auto from_size = static_cast<std::int64_t>(size_of(from));
  const auto to_size = static_cast<std::int64_t>(size_of(to));
  if (from_size == to_size || !input.has_rank()) return input;
  if (from_size > to_size) return chained_shape(input, {from_size / to_size});
  if (input.rank() == 0 || (input.back() != kUnknownDim && input.back() != to_size / from_size)) {
    reject("one {} takes a last axis of {} {}, but the shape is {}", to_string(to),
           to_size / from_size, to_string(from), to_string(input));
  }
  return sub_shape(input, 0, input.rank() - 1);
}

void add_bitcast_ops(OpRegistry& ops) {
  ops.add(OpDef("Bitcast", "input: T -> output: type", kReadsBits).shape([](const Node& node) {
    return bitcast_shape(node.inputs[0].shape(), node.attr<DType>("T"), node.attr<DType>("type"));
  }));
}

}  // namespace headrace
