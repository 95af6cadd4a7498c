#include "formats/onnx/import/exprs.h"

#include <numeric>

#include <headrace/shape_rules.h>
#include <headrace/symbolic_shapes.h>

#include "core/elements.h"
#include "formats/onnx/import/source.h"
#include "ops/shapes/slices.h"

namespace headrace::onnx::importing {
namespace {

const Tensor* small_constant_of(const Expr& x) {
  constexpr std::int64_t kMostElements = 256;
  const Tensor* const constant = x.value().constant();
  return constant && constant->size() <= kMostElements && is_plain(constant->dtype()) ? constant
                                                                                      : nullptr;
}

/// For a node that only gives its first input another shape.
Expr folded_view(const Expr& view) {
  const Tensor* const constant = view.node().inputs[0].constant();
  if (!constant || !view.shape().is_fully_known()) return view;
  const bool is_fixed = std::ranges::all_of(view.node().inputs, &Value::constant);
  return is_fixed ? view.builder().constant(constant->reshaped(view.shape())) : view;
}

}  // namespace

Expr op(std::string name, const Exprs& inputs, Attrs attrs) {
  if (inputs.empty()) reject("it has no inputs");
  return inputs[0].builder().op(std::move(name), inputs, std::move(attrs));
}

int rank_of(const Expr& x) {
  if (!x.shape().has_rank()) unsupported("an input of unknown rank");
  return x.shape().rank();
}

Expr with_rank(const Expr& x, int rank) {
  require_rank(x.shape(), rank, "an input");
  return x.shape().has_rank() ? x : op("EnsureShape", {x}, {{"shape", Shape::of_rank(rank)}});
}

std::optional<double> constant_number(const Expr& x) {
  const Tensor* const constant = small_constant_of(x);
  if (!constant || constant->size() != 1) return std::nullopt;
  return cast(*constant, DType::kFloat64).item<double>();
}

Expr settled(const Expr& x) {
  if (x.value().constant()) return x;
  SymbolicShapes symbolic(16);
  const std::optional<IndexValues>& values = symbolic.values_of(x.value());
  if (!values || !values->is_closed || !values->measures.empty()) return x;
  const std::optional<Integers> numbers = known_integers(x);
  return numbers ? x.builder().constant(cast(Tensor::of(x.shape(), *numbers), x.dtype())) : x;
}

Expr like(const Expr& x, double number) {
  return x.builder().constant(cast(Tensor::scalar(number), x.dtype()));
}
Expr zero_like(const Expr& x) { return x.builder().constant(Tensor::zeros(x.dtype(), {})); }
Expr nothing(Builder& builder, DType dtype) { return builder.constant(Tensor(dtype, {0})); }

Expr filled(const Sizes& sizes, const Expr& value) {
  return op("Fill", {vector_of(value.builder(), sizes), value});
}

Expr iota(Builder& builder, const Size& count) {
  return op("Range", {Size(0).on(builder), count.on(builder), Size(1).on(builder)});
}

Expr iota_along(Builder& builder, const Size& count, int axis, int rank) {
  Sizes sizes(rank, 1);
  sizes.at(axis) = count;
  return reshape(iota(builder, count), sizes);
}

Expr cast_to(const Expr& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (const Tensor* constant = small_constant_of(x))
    return x.builder().constant(cast(*constant, dtype));
  return op("Cast", {x}, {{"DstT", dtype}});
}

Expr select(const Expr& condition, const Expr& yes, const Expr& no) {
  return op("SelectV2", {condition, yes, no});
}
Expr maximum(const Expr& a, const Expr& b) { return op("Maximum", {a, b}); }
Expr minimum(const Expr& a, const Expr& b) { return op("Minimum", {a, b}); }

Expr reduce(const char* op_name, const Expr& x, const Integers& axes, bool keeps_dims) {
  return op(op_name, {x, x.builder().constant(Tensor::of(axes))}, {{"keep_dims", keeps_dims}});
}

Integers axes_between(int begin, int end) {
  Integers axes(std::max(0, end - begin));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Expr shape_of(const Expr& x) { return op("Shape", {x}, {{"out_type", DType::kInt64}}); }
Expr reshape(const Expr& x, const Expr& sizes) { return folded_view(op("Reshape", {x, sizes})); }
Expr reshape(const Expr& x, const Sizes& sizes) {
  return reshape(x, vector_of(x.builder(), sizes));
}
Expr flatten(const Expr& x) { return reshape(x, {-1}); }
Expr as_scalar(const Expr& x) { return x.shape().is_scalar() ? x : reshape(x, Sizes()); }

Expr unsqueeze(const Expr& x, std::int64_t axis) {
  return folded_view(op("ExpandDims", {x, x.builder().constant(axis)}));
}

Expr squeeze(const Expr& x, const Integers& axes) {
  return folded_view(op("Squeeze", {x}, {{"squeeze_dims", axes}}));
}

Expr broadcast_to(const Expr& x, const Sizes& sizes) {
  return op("BroadcastTo", {x, vector_of(x.builder(), sizes)});
}

Expr transpose(const Expr& x, const Dims& permutation) {
  transposed_shape(x.shape(), permutation);
  if (std::ranges::any_of(permutation, [](std::int64_t axis) { return axis < 0; }))
    reject("a permutation has a negative axis");
  if (std::ranges::is_sorted(permutation)) return with_rank(x, permutation.size());
  if (const Tensor* constant = small_constant_of(x))
    return x.builder().constant(transposed_tensor(*constant, permutation));
  return op("Transpose",
            {x, vector_of(x.builder(), {permutation.begin(), permutation.end()}, DType::kInt32)});
}

Expr move_axis(const Expr& x, std::int64_t from, std::int64_t to) {
  if (from == to) return x;
  const int rank = rank_of(x);
  return transpose(x, moving_axis(rank, normalize_axis(from, rank), normalize_axis(to, rank)));
}

Expr channels_last(const Expr& x) { return move_axis(x, 1, -1); }
Expr channels_first(const Expr& x) { return move_axis(x, -1, 1); }

Expr concat(const Exprs& parts, std::int64_t axis) {
  if (parts.empty()) reject("it has no inputs");
  if (parts.size() == 1) return parts[0];
  Exprs inputs = parts;
  inputs.push_back(parts[0].builder().constant(axis));
  return op("ConcatV2", inputs);
}

Expr gather(const Expr& x, const Expr& indices, std::int64_t axis) {
  return op("GatherV2", {x, indices, x.builder().constant(axis)});
}

Expr strided_slice(const Expr& x, const Expr& begin, const Expr& end, const Expr& strides,
                   Attrs masks) {
  const Expr slice = op("StridedSlice", {x, begin, end, strides}, std::move(masks));
  const Tensor* const constant = small_constant_of(x);
  const auto indices = constant ? constant_indices(slice.node()) : std::nullopt;
  if (!indices) return slice;
  const View view = Slicer(slice.node()).view(constant->shape(), *indices, 0);
  Tensor part(x.dtype(), view.shape);
  if (part.size() > 0) {
    gather_strided(x.dtype(), element_at(constant->data(), x.dtype(), view.offset), view.shape,
                   view.strides, 0, part.size(), part.mutable_data());
  }
  return x.builder().constant(part);
}

Expr slice_along(const Expr& x, std::int64_t axis, const Size& begin, const Size& end,
                 const Size& step) {
  if (begin.is(0) && end.is(kToTheEnd) && step.is(1)) return x;
  const int rank = x.shape().has_rank() ? x.shape().rank() : kMaxRank - 2;
  const bool is_from_back = axis < 0 && !x.shape().has_rank();
  const int normal = normalize_axis(axis, rank);
  // Counting from the back takes an ellipsis first, and whole axes after.
  const int place = is_from_back ? 1 : normal;
  const int count = is_from_back ? 1 + rank - normal : normal + 1;
  const auto listing = [&](const Size& own, std::int64_t others) {
    Sizes sizes(count, others);
    sizes[place] = own;
    return vector_of(x.builder(), sizes);
  };
  const std::uint64_t whole =
      ((std::uint64_t{1} << (count - 1) << 1) - 1) & ~(std::uint64_t{1} << place);
  return strided_slice(
      x, listing(begin, 0), listing(end, 0), listing(step, 1),
      {{"begin_mask", whole}, {"end_mask", whole}, {"ellipsis_mask", int{is_from_back}}});
}

Expr pad(const Expr& x, const Sizes& before, const Sizes& after, const Expr& value) {
  Sizes amounts;
  for (std::size_t axis = 0; axis < before.size(); ++axis)
    amounts = amounts + Sizes{before[axis], after[axis]};
  if (std::ranges::all_of(amounts, [](const Size& amount) { return amount.is(0); })) return x;
  const Expr paddings = reshape(vector_of(x.builder(), amounts), {std::ssize(before), 2});
  const Tensor* const constant = value.value().constant();
  const Expr padded = constant && *constant == Tensor::zeros(x.dtype(), {})
                          ? op("Pad", {x, paddings})
                          : op("PadV2", {x, paddings, value});
  if (paddings.value().constant() || !x.shape().has_rank()) return padded;
  // Inference cannot tell which axes are left as they were.
  Shape shape = x.shape();
  for (int axis = 0; axis < shape.rank() && axis < std::ssize(before); ++axis) {
    if (!before[axis].is(0) || !after[axis].is(0)) shape[axis] = kUnknownDim;
  }
  return op("EnsureShape", {padded}, {{"shape", shape}});
}

Expr pad_along(const Expr& x, std::int64_t axis, const Size& before, const Size& after,
               const Expr& value) {
  Sizes befores(rank_of(x), 0);
  Sizes afters = befores;
  befores[normalize_axis(axis, rank_of(x))] = before;
  afters[normalize_axis(axis, rank_of(x))] = after;
  return pad(x, befores, afters, value);
}

Expr from_the_front(const Expr& indices, const Expr& count) {
  const std::optional<Integers> known = known_integers(indices);
  if (known && std::ranges::all_of(*known, [](std::int64_t index) { return index >= 0; }))
    return indices;
  const std::optional<Integers> counts = known_integers(count);
  if (known && counts && counts->size() == 1 && small_constant_of(indices)) {
    Integers positions = *known;
    for (std::int64_t& index : positions) index += index < 0 ? counts->at(0) : 0;
    return indices.builder().constant(
        cast(Tensor::of(indices.shape(), positions), indices.dtype()));
  }
  return select(indices < 0, indices + cast_to(count, indices.dtype()), indices);
}

}  // namespace headrace::onnx::importing
