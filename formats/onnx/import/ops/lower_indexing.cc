#include "formats/onnx/import/lowerings.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::onnx::importing {
namespace {

/// Going backwards, ONNX starts at the first element where Python would take none.
Size first_position(const Expr& x, std::int64_t axis, const Size& start, const Size& step) {
  if (step.known() > 0 || start.known() >= -1) return start;
  return larger(start, 0 - size_along(x, axis));
}

/// For axes that only a run will tell.
Expr slice_any_axes(const Expr& x, const Expr& axes, const Exprs& bounds) {
  const std::int64_t rank = rank_of(x);
  const auto for_all_axes = [&](const Expr& listed, std::int64_t others) {
    return op("_ScatterElements", {vector_of(x.builder(), Sizes(rank, others)), axes, listed});
  };
  return strided_slice(x, maximum(for_all_axes(bounds[0], 0), -shape_of(x)),
                       for_all_axes(bounds[1], kToTheEnd), for_all_axes(bounds[2], 1));
}

Outputs lower_slice(Source& node) {
  Expr x = node[0];
  const std::optional<Expr> starts = node.integers_or_input("starts", 1);
  const std::optional<Expr> ends = node.integers_or_input("ends", 2);
  if (!starts || !ends) reject("it has no starts or no ends");
  const Sizes begin = entries_of(*starts);
  const Sizes end = entries_of(*ends);
  const std::optional<Expr> listed_axes = node.integers_or_input("axes", 3);
  const Expr steps = node.integers_or_input("steps", 4)
                         .value_or(vector_of(node.builder(), Sizes(begin.size(), 1)));
  const std::optional<Integers> axes =
      listed_axes ? known_integers(*listed_axes) : axes_between(0, static_cast<int>(begin.size()));
  if (!axes) return slice_any_axes(x, listed_axes.value(), {*starts, *ends, steps});
  const Sizes step = entries_of(steps);
  if (end.size() != begin.size() || step.size() != begin.size() || axes->size() != begin.size())
    reject("its starts, ends, axes and steps differ in length");
  if (axes->size() == 1 || !x.shape().has_rank()) {
    for (std::size_t i = 0; i < axes->size(); ++i)
      x = slice_along(x, (*axes)[i], first_position(x, (*axes)[i], begin[i], step[i]), end[i],
                      step[i]);
    return x;
  }
  const int rank = rank_of(x);
  std::array bounds = {Sizes(rank, 0), Sizes(rank, 0), Sizes(rank, 1)};
  for (std::size_t i = 0; i < axes->size(); ++i) {
    const int axis = normalize_axis((*axes)[i], rank);
    bounds[0][axis] = first_position(x, axis, begin[i], step[i]);
    bounds[1][axis] = end[i];
    bounds[2][axis] = step[i];
  }
  const std::uint64_t whole =
      axis_mask(identity_permutation(rank), rank) & ~axis_mask(Dims(*axes), rank);
  return strided_slice(x, vector_of(x.builder(), bounds[0]), vector_of(x.builder(), bounds[1]),
                       vector_of(x.builder(), bounds[2]),
                       {{"begin_mask", whole}, {"end_mask", whole}});
}

Outputs lower_split(Source& node) {
  const Expr x = node[0];
  const std::int64_t axis = node.integer("axis", 0);
  const int count = node.output_count();
  if (node.integer("num_outputs", count) != count)
    reject("num_outputs is not its number of outputs");
  std::optional<Expr> sizes = node.integers_or_input("split", 1);
  if (sizes && sizes->shape()[0] == 0) sizes.reset();
  if (!sizes && node.opset() >= 18) {
    const Size length = size_along(x, axis);
    Sizes parts(count, (length + (count - 1)) / count);
    parts.back() = length - parts[0] * (count - 1);
    sizes = vector_of(node.builder(), parts);
  }
  // Equal parts can be read in place by fused code.
  const std::optional<Integers> known = sizes ? known_integers(*sizes) : std::nullopt;
  const bool is_even = !sizes || (known && std::ssize(*known) == count && count > 0 &&
                                  std::ranges::count(*known, known->at(0)) == count &&
                                  size_along(x, axis).is(known->at(0) * count));
  const Expr along = Size(axis).on(node.builder(), DType::kInt32);
  const Expr split = is_even ? op("Split", {along, x}, {{"num_split", count}})
                             : op("SplitV", {x, sizes.value(), along}, {{"num_split", count}});
  Outputs parts;
  for (int port = 0; port < count; ++port) parts.push_back(split[port]);
  return parts;
}

Outputs lower_gather(Source& node) {
  const std::int64_t axis = node.integer("axis", 0);
  return gather(node[0], from_the_front(node[1], size_along(node[0], axis).on(node.builder())),
                axis);
}

/// Rows of coordinates into the axes of `x` from `first_axis` on, none of them negative.
Expr coordinates_into(const Expr& x, const Expr& indices, std::int64_t first_axis) {
  const Size last_axis = size_along(indices, -1) + first_axis;
  return from_the_front(cast_to(indices, DType::kInt64),
                        slice_along(shape_of(x), 0, first_axis, last_axis));
}

Outputs lower_gather_nd(Source& node) {
  const Expr x = node[0];
  const std::int64_t batch_dims = node.integer("batch_dims", 0);
  if (batch_dims < 0 || (batch_dims > 0 && batch_dims >= rank_of(node[1])))
    reject("batch_dims is {}", batch_dims);
  Exprs columns;
  for (int axis = 0; axis < batch_dims; ++axis) {
    const int rank = rank_of(node[1]);
    columns.push_back(broadcast_to(iota_along(node.builder(), size_along(x, axis), axis, rank),
                                   sizes_of(node[1], 0, rank - 1) + Sizes{1}));
  }
  columns.push_back(coordinates_into(x, node[1], batch_dims));
  return op("GatherNd", {x, concat(columns, -1)});
}

/// `scatter(tensor, updates, reduction)` does all but the mean.
template <class Scatter>
Expr scattered_with(Source& node, const Scatter& scatter) {
  const std::string reduction =
      node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction != "mean") return scatter(node[0], node[2], reduction);
  const auto ones_like = [](const Expr& x) { return op("Fill", {shape_of(x), like(x, 1)}); };
  return op(
      contains(kInts, node[0].dtype()) ? "FloorDiv" : "RealDiv",
      {scatter(node[0], node[2], "add"), scatter(ones_like(node[0]), ones_like(node[2]), "add")});
}

/// As an element scatter into the rows that the coordinates name.
Expr multiplied_into(const Expr& x, const Expr& coordinates, const Expr& updates) {
  const std::optional<std::int64_t> depth = size_along(coordinates, -1).known();
  if (!depth) unsupported("coordinates of unknown length");
  const auto axes = static_cast<int>(std::min<std::int64_t>(*depth, kMaxRank));
  Sizes strides;
  for (int axis = 1; axis <= axes; ++axis) strides.push_back(product_of(sizes_of(x, axis, axes)));
  const Expr rows =
      reshape(reduce("Sum", coordinates * vector_of(x.builder(), strides), {-1}, false), {-1, 1});
  const Sizes matrix{size_along(rows, 0), product_of(sizes_of(x, axes))};
  const Expr flat = reshape(x, {product_of(sizes_of(x, 0, axes)), matrix[1]});
  return reshape(
      op("_ScatterElements", {flat, broadcast_to(rows, matrix), reshape(updates, matrix)},
         {{"reduction", "mul"}}),
      sizes_of(x));
}

Outputs lower_scatter_nd(Source& node) {
  const Expr coordinates = coordinates_into(node[0], node[1], 0);
  return scattered_with(
      node, [&](const Expr& x, const Expr& updates, const std::string& reduction) {
        if (reduction == "mul") return multiplied_into(x, coordinates, updates);
        static const std::map<std::string, const char*> kOps = {{"none", "TensorScatterUpdate"},
                                                                {"add", "TensorScatterAdd"},
                                                                {"max", "TensorScatterMax"},
                                                                {"min", "TensorScatterMin"}};
        return op(kOps.at(reduction), {x, coordinates, updates});
      });
}

Outputs lower_scatter_elements(Source& node) {
  return scattered_with(node,
                        [&](const Expr& x, const Expr& updates, const std::string& reduction) {
                          return op("_ScatterElements", {x, node[1], updates},
                                    {{"axis", node.integer("axis", 0)}, {"reduction", reduction}});
                        });
}

Outputs lower_tensor_scatter(Source& node) {
  const Expr cache = node[0];
  const Expr update = node[1];
  const int rank = rank_of(cache);
  const int axis = normalize_axis(node.integer("axis", -2), rank);
  Expr places = iota_along(node.builder(), size_along(update, axis), axis, rank);
  if (const std::optional<Expr> starts = node.optional(2))
    places = places + reshape(*starts, Sizes{-1} + Sizes(rank - 1, 1));
  if (node.choice("mode", {"linear", "circular"}) == "circular")
    places = places % size_along(cache, axis).on(node.builder());
  return op("_ScatterElements", {cache, broadcast_to(places, sizes_of(update)), update},
            {{"axis", axis}});
}

Outputs lower_one_hot(Source& node) {
  const Size depth(node[1]);
  Expr indices = cast_to(node[0], DType::kInt64);
  if (node.opset() >= 11) indices = from_the_front(indices, depth.on(node.builder()));
  const std::int64_t axis = node.integer("axis", -1);
  const auto value = [&](int at) { return as_scalar(slice_along(node[2], 0, at, at + 1)); };
  return op("OneHot", {indices, depth.on(node.builder(), DType::kInt32), value(1), value(0)},
            {{"axis", axis >= -1 ? axis : normalize_axis(axis, rank_of(indices) + 1)}});
}

Outputs lower_compress(Source& node) {
  const Expr kept = flatten(op("Where", {with_rank(node[1], 1)}));
  return node.has("axis") ? gather(node[0], kept, node.integer("axis"))
                          : gather(flatten(node[0]), kept, 0);
}

Outputs lower_non_zero(Source& node) {
  const Expr x = node[0];
  return transpose(
      op("Where", {x.dtype() == DType::kString ? x != zero_like(x) : cast_to(x, DType::kBool)}),
      {1, 0});
}

}  // namespace

void add_indexing_lowerings(Lowerings& table) {
  table.add("Slice", lower_slice);
  table.add("Split", lower_split);
  table.add("Gather", lower_gather);
  table.add("GatherND", lower_gather_nd);
  table.add("GatherElements", [](Source& node) {
    return op("_GatherElements", {node[0], node[1]}, {{"axis", node.integer("axis", 0)}});
  });
  table.add("ScatterND", lower_scatter_nd);
  table.add("Scatter", lower_scatter_elements);
  table.add("ScatterElements", lower_scatter_elements);
  table.add("TensorScatter", lower_tensor_scatter);
  table.add("OneHot", lower_one_hot);
  table.add("Compress", lower_compress);
  table.add("NonZero", lower_non_zero);
  table.add("ReverseSequence", [](Source& node) {
    return op(
        "ReverseSequence", {node[0], node[1]},
        {{"seq_dim", node.integer("time_axis", 0)}, {"batch_dim", node.integer("batch_axis", 1)}});
  });
}

}  // namespace headrace::onnx::importing
