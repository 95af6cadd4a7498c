#include <headrace/batching.h>

#include "core/dispatch.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/reductions.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape reduce(const Node& node, bool keep_dims) {
  const Shape& input = node.inputs[0].shape();
  const auto axes = constant_dims(node, 1);
  if (!input.has_rank()) return input;
  if (!axes) return keep_dims ? Shape::of_rank(input.rank()) : Shape::unknown();
  return reduced_shape(input, axis_mask(*axes, input.rank()), keep_dims);
}

Shape arg_reduction(const Node& node) {
  require_rank(node.inputs[1].shape(), 0, "the axis");
  return reduce(node, false);
}

Shape bincount(const Node& node) {
  const Tensor* size = node.inputs[1].constant();
  if (!size) return Shape::of_rank(1);
  if (size->item<std::int32_t>() < 0) reject("the size {} is negative", size->item<std::int32_t>());
  return {size->item<std::int32_t>()};
}

}  // namespace

Shape reduction_shape(const Node& node) { return reduce(node, node.attr<bool>("keep_dims")); }

std::optional<Reduction> reduction_of(std::string_view op) {
  if (op == "Sum" || op == "Mean") return Reduction::kSum;
  if (op == "Prod") return Reduction::kProd;
  if (op == "Max" || op == "Any") return Reduction::kMax;
  if (op == "Min" || op == "All") return Reduction::kMin;
  return std::nullopt;
}

Tensor reduction_identity(Reduction reduction, DType dtype) {
  if (reduction == Reduction::kSum || reduction == Reduction::kProd)
    return cast(Tensor::scalar(int{reduction == Reduction::kProd}), dtype);
  return dispatch(kReals | kBools, dtype, [&]<class T>() {
    return Tensor::scalar(reduction == Reduction::kMax ? identity_of<Reduction::kMax, T>()
                                                       : identity_of<Reduction::kMin, T>());
  });
}

DType dtype_summed_by_mean(DType dtype) {
  return contains(kInts, dtype) && dtype != DType::kUInt64 ? DType::kInt64 : dtype;
}

void add_reduction_ops(OpRegistry& ops) {
  for (const char* name : {"Sum", "Mean", "Prod", "Max", "Min"}) {
    ops.add(OpDef(name, "input: T, reduction_indices: Tidx -> output: T")
                .attr("keep_dims", false)
                .shape(reduction_shape)
                .fuses_as(FusionRole::kReduction)
                .batches(batch_along_axes));
  }
  for (const char* name : {"All", "Any"}) {
    ops.add(OpDef(name, "input: bool, reduction_indices: Tidx -> output: bool")
                .attr("keep_dims", false)
                .shape(reduction_shape)
                .fuses_as(FusionRole::kReduction)
                .batches(batch_along_axes));
  }
  for (const char* name : {"ArgMax", "ArgMin"}) {
    ops.add(OpDef(name, "input: T, dimension: Tidx -> output: output_type")
                .attr("output_type", DType::kInt64)
                .shape(arg_reduction)
                .batches(batch_along_axes));
  }
  ops.add(OpDef("Bincount", "arr: int32, size: int32, weights: T -> bins: T").shape(bincount));
}

}  // namespace headrace
