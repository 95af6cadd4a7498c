#pragma once

#include "formats/onnx/import/sizes.h"
#include "formats/onnx/permutations.h"

// Short ways to add the nodes that lowerings use most. Those that only rearrange a small constant
// give a constant, since exporters compute paddings and axes that way.
namespace headrace::onnx::importing {

using Exprs = std::vector<Expr>;

/// On the builder of the first input.
Expr op(std::string name, const Exprs& inputs, Attrs attrs = {});

/// Throws kUnimplemented if it is unknown.
int rank_of(const Expr& x);
/// For an input whose rank the op implies.
Expr with_rank(const Expr& x, int rank);
/// The number in a constant of one element.
std::optional<double> constant_number(const Expr& x);
/// A constant in place of short integer arithmetic on nothing but constants.
Expr settled(const Expr& x);

/// A scalar of the dtype of `x`.
Expr like(const Expr& x, double number);
Expr zero_like(const Expr& x);
/// Stands for an input of our own ops that is left out.
Expr nothing(Builder& builder, DType dtype);
Expr filled(const Sizes& sizes, const Expr& value);
/// From 0 up to `count`, as int64.
Expr iota(Builder& builder, const Size& count);
/// The same, along one axis of a tensor whose other axes have size 1.
Expr iota_along(Builder& builder, const Size& count, int axis, int rank);

Expr cast_to(const Expr& x, DType dtype);
Expr select(const Expr& condition, const Expr& yes, const Expr& no);
Expr maximum(const Expr& a, const Expr& b);
Expr minimum(const Expr& a, const Expr& b);
Expr reduce(const char* op_name, const Expr& x, const Integers& axes, bool keeps_dims);
Integers axes_between(int begin, int end);

Expr shape_of(const Expr& x);
Expr reshape(const Expr& x, const Expr& sizes);
Expr reshape(const Expr& x, const Sizes& sizes);
Expr flatten(const Expr& x);
Expr as_scalar(const Expr& x);
Expr unsqueeze(const Expr& x, std::int64_t axis);
Expr squeeze(const Expr& x, const Integers& axes);
Expr broadcast_to(const Expr& x, const Sizes& sizes);

Expr transpose(const Expr& x, const Dims& permutation);
Expr move_axis(const Expr& x, std::int64_t from, std::int64_t to);
Expr channels_last(const Expr& x);
Expr channels_first(const Expr& x);

Expr concat(const Exprs& parts, std::int64_t axis);
Expr gather(const Expr& x, const Expr& indices, std::int64_t axis);
/// A StridedSlice.
Expr strided_slice(const Expr& x, const Expr& begin, const Expr& end, const Expr& strides,
                   Attrs masks = {});
inline constexpr std::int64_t kToTheEnd = std::numeric_limits<std::int64_t>::max();
/// As `x[begin:end:step]` along one axis.
Expr slice_along(const Expr& x, std::int64_t axis, const Size& begin, const Size& end,
                 const Size& step = 1);
/// By amounts that are not negative, one for each axis.
Expr pad(const Expr& x, const Sizes& before, const Sizes& after, const Expr& value);
Expr pad_along(const Expr& x, std::int64_t axis, const Size& before, const Size& after,
               const Expr& value);
/// Adds `count` to the indices that are negative.
Expr from_the_front(const Expr& indices, const Expr& count);

}  // namespace headrace::onnx::importing
