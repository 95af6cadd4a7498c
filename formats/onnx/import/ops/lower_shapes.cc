#include <headrace/shape_rules.h>

#include "formats/onnx/import/canvas.h"
#include "formats/onnx/import/lowerings.h"

// Ops that make a tensor, measure one, or give one another shape.
namespace headrace::onnx::importing {
namespace {

Outputs lower_constant(Source& node) {
  const auto value = [&] {
    if (node.has("value_int")) return Tensor::scalar(node.integer("value_int"));
    if (node.has("value_ints")) return Tensor::of(node.integers("value_ints"));
    if (node.has("value_float")) return Tensor::scalar(node.real("value_float"));
    if (node.has("value_floats")) return Tensor::of(node.reals("value_floats"));
    if (node.has("value_string")) return Tensor::scalar(node.text("value_string"));
    if (node.has("value_strings")) return Tensor::of(node.texts("value_strings"));
    return node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
  };
  return node.builder().constant(value());
}

Outputs lower_constant_of_shape(Source& node) {
  const Tensor value = node.has("value") ? node.tensor("value").reshaped({}) : Tensor::scalar(0.0F);
  return op("Fill", {node[0], node.builder().constant(value)});
}

/// Ours fails where the steps lead away from the limit, and ONNX's is empty.
Outputs lower_range(Source& node) {
  const DType dtype = node[0].dtype();
  const DType working = is_half(dtype) ? node.dtype("stash_type", DType::kFloat32) : dtype;
  node.ignore("stash_type");
  const Expr start = cast_to(as_scalar(node[0]), working);
  Expr limit = cast_to(as_scalar(node[1]), working);
  const Expr delta = cast_to(as_scalar(node[2]), working);
  const std::optional<double> step = constant_number(delta);
  const auto& end = node.canvas().symbolic().values_of(limit.value());
  const bool counts_up_a_size = step > 0 && constant_number(start) == 0 && end && end->entries[0] &&
                                end->entries[0]->factor >= 0;
  const auto first = constant_number(start);
  const auto last = constant_number(limit);
  if (!step) {
    limit = select(delta > 0, maximum(start, limit), minimum(start, limit));
  } else if (!counts_up_a_size && (!first || !last || (*last - *first) * *step <= 0)) {
    limit = *step > 0 ? maximum(start, limit) : minimum(start, limit);
  }
  return cast_to(op("Range", {start, limit, delta}), dtype);
}

/// The size of a shape is how ONNX asks for a rank, which later ops may need to know now.
Outputs lower_size(Source& node) {
  const Expr x = node[0];
  if (x.node().op == "Shape" && x.shape().is_fully_known())
    return node.builder().constant(x.shape()[0]);
  return op("Size", {x}, {{"out_type", DType::kInt64}});
}

/// Each column's number less its row's.
Expr diagonal_numbers(const Expr& x) {
  return iota(x.builder(), size_along(x, -1)) - iota_along(x.builder(), size_along(x, -2), 0, 2);
}

Outputs lower_triangle(Source& node) {
  const std::optional<Expr> given = node.optional(1);
  const Expr edge = (given ? Size(*given) : Size(0)).on(node.builder());
  const Expr diagonals = diagonal_numbers(node[0]);
  return select(node.flag("upper", true) ? diagonals >= edge : diagonals <= edge, node[0],
                zero_like(node[0]));
}

/// Whether no size can be a 0 that stands for another size of the input.
bool copies_no_size(SymbolicShapes& symbolic, const Expr& x, const Expr& sizes) {
  const std::optional<IndexValues>& listed = symbolic.values_of(sizes.value());
  if (!listed) return false;
  const SymbolicShape& own = symbolic.shape_of(x.value());
  for (std::size_t axis = 0; axis < listed->entries.size(); ++axis) {
    if (x.shape().has_rank() && axis >= own.size()) break;
    const std::optional<SymbolicSize>& entry = listed->entries[axis];
    const bool is_same = axis < own.size() && entry == own[axis];
    if (!is_same && (!entry || !entry->is_number() || entry->factor == 0)) return false;
  }
  return true;
}

Outputs lower_reshape(Source& node) {
  const Expr x = node[0];
  const Expr sizes = node[1];
  if (node.flag("allowzero") || copies_no_size(node.canvas().symbolic(), x, sizes))
    return reshape(x, sizes);
  if (const std::optional<Integers> numbers = known_integers(sizes)) {
    Sizes stated(numbers->begin(), numbers->end());
    for (int axis = 0; axis < std::ssize(stated); ++axis) {
      if (stated[axis].is(0)) stated[axis] = size_along(x, axis);
    }
    return reshape(x, stated);
  }
  const Expr own = shape_of(x);
  const Size count = size_along(sizes, 0);
  const bool is_long_enough =
      x.shape().has_rank() && count.known() && count.known() <= x.shape().rank();
  const Expr padded = is_long_enough ? own : concat({own, filled({count}, like(own, 0))}, 0);
  return reshape(x, select(sizes == 0, slice_along(padded, 0, 0, count), sizes));
}

Outputs lower_flatten(Source& node) {
  const Expr x = node[0];
  const std::int64_t given = node.integer("axis", 1);
  if (!x.shape().has_rank()) {
    const auto product = [&](const Size& begin, const Size& end) {
      return Size(reduce("Prod", slice_along(shape_of(x), 0, begin, end), {0}, false));
    };
    return reshape(x, {product(0, given), product(given, kToTheEnd)});
  }
  const int axis = given == rank_of(x) ? rank_of(x) : normalize_axis(given, rank_of(x));
  const Size rows = product_of(sizes_of(x, 0, axis));
  const Size columns = product_of(sizes_of(x, axis));
  return reshape(x, {!rows.known() && columns.known() > 0 ? -1 : rows, columns});
}

/// For axes that only a run will tell: whether each of `rank` axes is among them.
Expr is_listed(const Expr& axes, std::int64_t rank) {
  Builder& builder = axes.builder();
  return reduce("Any",
                iota_along(builder, rank, 0, 2) == from_the_front(axes, builder.constant(rank)),
                {1}, false);
}

std::int64_t listed_count(const Expr& axes) {
  if (axes.shape()[0] == kUnknownDim) unsupported("a list of axes of unknown length");
  return axes.shape()[0];
}

Outputs lower_squeeze(Source& node) {
  const Expr x = node[0];
  const std::optional<Expr> axes = node.integers_or_input("axes", 1);
  if (!axes) return squeeze(x, {});
  if (const std::optional<Integers> known = known_integers(*axes)) return squeeze(x, *known);
  const Expr kept =
      reshape(op("Where", {!is_listed(*axes, rank_of(x))}), {rank_of(x) - listed_count(*axes)});
  return reshape(x, gather(shape_of(x), kept, 0));
}

Outputs lower_unsqueeze(Source& node) {
  Expr x = node[0];
  const std::optional<Expr> axes = node.integers_or_input("axes", 1);
  if (!axes) reject("it has no axes");
  std::optional<Integers> known = known_integers(*axes);
  if (!known) {
    const Expr is_new = is_listed(*axes, rank_of(x) + listed_count(*axes));
    const Expr is_old = cast_to(!is_new, DType::kInt64);
    const Expr sizes = concat({vector_of(node.builder(), {1}), shape_of(x)}, 0);
    return reshape(x, gather(sizes, op("Cumsum", {is_old, like(is_old, 0)}) * is_old, 0));
  }
  if (x.shape().has_rank()) {
    for (std::int64_t& axis : *known)
      axis = normalize_axis(axis, rank_of(x) + static_cast<int>(known->size()));
  }
  // From each end inwards, so that each axis keeps its number.
  std::ranges::sort(*known, {}, [](std::int64_t axis) { return axis < 0 ? ~axis : axis; });
  if (std::ranges::adjacent_find(*known) != known->end()) reject("an axis is listed twice");
  const auto is_from_back = [](std::int64_t axis) { return axis < 0; };
  if (std::ranges::any_of(*known, is_from_back) && !std::ranges::all_of(*known, is_from_back))
    unsupported("an input of unknown rank");
  for (const std::int64_t axis : *known) x = unsqueeze(x, axis);
  return x;
}

Outputs lower_transpose(Source& node) {
  if (node.has("perm")) return transpose(node[0], Dims(node.integers("perm")));
  Dims reversed = identity_permutation(rank_of(node[0]));
  std::ranges::reverse(reversed);
  return transpose(node[0], reversed);
}

/// A block's rows and columns are the outer part of the channels in DCR order, and the inner in
/// CRD.
Outputs lower_depth_to_space(Source& node) {
  const std::int64_t block = node.integer("blocksize");
  const Expr x = with_rank(node[0], 4);
  const Sizes sizes = sizes_of(x);
  const Size depth = sizes[1] / block / block;
  if (node.choice("mode", {"DCR", "CRD"}) == "DCR" && block > 1)
    return channels_first(op("DepthToSpace", {channels_last(x)}, {{"block_size", block}}));
  const Expr blocks =
      reshape(channels_last(x), {sizes[0], sizes[2], sizes[3], depth, block, block});
  return channels_first(reshape(transpose(blocks, {0, 1, 4, 2, 5, 3}),
                                {sizes[0], sizes[2] * block, sizes[3] * block, depth}));
}

Outputs lower_space_to_depth(Source& node) {
  const std::int64_t block = node.integer("blocksize");
  const Expr x = with_rank(node[0], 4);
  const Sizes sizes = sizes_of(x);
  const Size rows = sizes[2] / block;
  const Size cols = sizes[3] / block;
  if (node.choice("mode", {"DCR", "CRD"}) == "DCR" && block > 1)
    return channels_first(op("SpaceToDepth", {channels_last(x)}, {{"block_size", block}}));
  const Expr blocks = reshape(channels_last(x), {sizes[0], rows, block, cols, block, sizes[1]});
  return channels_first(reshape(transpose(blocks, {0, 1, 3, 5, 2, 4}),
                                {sizes[0], rows, cols, sizes[1] * block * block}));
}

}  // namespace

void add_shape_lowerings(Lowerings& table) {
  table.add("Identity", [](Source& node) { return node[0]; });
  table.add("Constant", lower_constant);
  table.add("ConstantOfShape", lower_constant_of_shape);
  table.add("Range", lower_range);
  table.add("EyeLike", [](Source& node) {
    return cast_to(diagonal_numbers(with_rank(node[0], 2)) == node.integer("k", 0),
                   node.dtype("dtype", node[0].dtype()));
  });
  table.add("Trilu", lower_triangle);
  table.add("Shape", [](Source& node) {
    return slice_along(shape_of(node[0]), 0, node.integer("start", 0),
                       node.integer("end", kToTheEnd));
  });
  table.add("Size", lower_size);
  table.add("Reshape", lower_reshape);
  table.add("Flatten", lower_flatten);
  table.add("Squeeze", lower_squeeze);
  table.add("Unsqueeze", lower_unsqueeze);
  table.add("Transpose", lower_transpose);
  table.add("Expand", [](Source& node) {
    return op("BroadcastTo", {node[0], op("BroadcastArgs", {shape_of(node[0]), node[1]})});
  });
  table.add("Tile", [](Source& node) { return op("Tile", {node[0], node[1]}); });
  table.add("Concat", [](Source& node) { return concat(node.inputs(), node.integer("axis")); });
  table.add("DepthToSpace", lower_depth_to_space);
  table.add("SpaceToDepth", lower_space_to_depth);
}

}  // namespace headrace::onnx::importing
