#include <numeric>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/array/expansion.h"
#include "ops/array/partitions.h"
#include "ops/array/space_blocks.h"
#include "ops/fusion/indexing.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"
#include "ops/shapes/slices.h"

// Ops in which an element's position alone says where it comes from.
namespace headrace {
namespace {

/// For a result that has the view's elements in their order.
IndexMap map_of_view(const View& view, const Shape& result) {
  IndexMap map(result);
  map.axes = view.shape;
  map.place = {view.strides, view.offset};
  return map;
}

/// For an op whose result is a view of input 0.
template <class Rule>
int read_view(const Node& node, IndexingSteps& steps, Rule view_of) {
  return steps.read_inputs(node, {0}, [view_of = std::move(view_of)](std::span<const Shape> in) {
    const View view = view_of(in[0]);
    return map_of_view(view, view.shape);
  });
}

Dims listed_parameter(const Node& node, int input) {
  require_rank(indexing_parameter(node, input).shape(), 1, "a list");
  return to_dims(indexing_parameter(node, input));
}

int pad_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  using enum IndexMap::Edge;
  const auto edge = node.op != "MirrorPad"       ? kFill
                    : unmirrored_edge(node) == 1 ? kReflect
                                                 : kSymmetric;
  const auto rule = [edge,
                     margins = Margins(indexing_parameter(node, 1))](std::span<const Shape> in) {
    IndexMap map(padded_shape(in[0], margins));
    map.place.steps = row_major_strides(in[0]);
    for (int axis = 0; axis < in[0].rank(); ++axis) {
      const std::int64_t most = std::max(margins.before[axis], margins.after[axis]);
      if (most == 0) continue;
      if (edge != kFill && most > in[0][axis] - int{edge == kReflect})
        reject("an axis is too short to mirror");
      map.coordinates.push_back({edge, in[0][axis], std::exchange(map.place.steps[axis], 0),
                                 map.along(axis, -margins.before[axis])});
    }
    if (in.size() == 1) return map;
    require_rank(in[1], 0, "the padding value");
    map.fill = 1;
    return map;
  };
  if (node.op == "PadV2") return steps.read_inputs(node, {0, 2}, rule);
  return steps.read_inputs(node, {0}, rule);
}

int tile_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  const auto rule = [multiples = listed_parameter(node, 1)](std::span<const Shape> in) {
    const Shape result = tiled_shape(in[0], multiples);
    View view = View::whole(in[0]);
    for (int axis = in[0].rank() - 1; axis >= 0; --axis) {
      view.shape.insert(axis, multiples[axis]);
      view.strides.insert(axis, 0);
    }
    return map_of_view(view, result);
  };
  return steps.read_inputs(node, {0}, rule);
}

int broadcast_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  const Shape result = filled_shape(to_dims(indexing_parameter(node, 1)));
  return read_view(node, steps, [result](const Shape& input) {
    require_broadcast_to(input, result);
    return View{result, View::whole(input).broadcast_strides(result.rank())};
  });
}

int reverse_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  return read_view(node, steps, [axes = listed_parameter(node, 1)](const Shape& input) {
    const std::uint64_t mask = axis_mask(axes, input.rank());
    View view = View::whole(input);
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (((mask >> axis) & 1) == 0) continue;
      view.offset += (input[axis] - 1) * view.strides[axis];
      view.strides[axis] *= -1;
    }
    return view;
  });
}

int transpose_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  return read_view(node, steps, [order = listed_parameter(node, 1)](const Shape& input) {
    const Dims strides = row_major_strides(input);
    View view{transposed_shape(input, order), {}};
    for (const std::int64_t axis : order)
      view.strides.push_back(strides[normalize_axis(axis, input.rank())]);
    return view;
  });
}

/// Any other transposition is faster alone, in tiles.
bool keeps_last_axis(const Node& node) {
  const Tensor& order = indexing_parameter(node, 1);
  return order.rank() == 1 && order.size() > 0 && order.size() <= kMaxRank &&
         contains(kInts, order.dtype()) &&
         as_int64(order).values<std::int64_t>().back() == order.size() - 1;
}

int unpack_formula(const Node& node, int port, IndexingSteps& steps) {
  return read_view(node, steps, [slicer = Slicer(node), port](const Shape& input) {
    return slicer.view(input, {}, port);
  });
}

int uneven_split_formula(const Node& node, int port, IndexingSteps& steps) {
  require_rank(indexing_parameter(node, 1).shape(), 1, "the sizes");
  const Dims axes = to_dims(indexing_parameter(node, 2));
  if (axes.size() != 1) reject("the axis must be a single value");
  const auto part = [given = as_int64(indexing_parameter(node, 1)), given_axis = axes[0], port,
                     parts = std::ssize(node.outputs)](const Shape& input) {
    const int axis = normalize_axis(given_axis, input.rank());
    const auto sizes = split_sizes(given.values<std::int64_t>(), input[axis], parts);
    View view = View::whole(input);
    view.shape[axis] = sizes[port];
    view.offset = std::reduce(sizes.begin(), sizes.begin() + port) * view.strides[axis];
    return view;
  };
  return read_view(node, steps, part);
}

/// Goes through the result with its blocks as axes of their own.
int depth_blocks_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  const auto rule = [blocks = DepthBlocks(node)](std::span<const Shape> in) {
    const Shape result = blocks.output_shape(in[0]);
    if (blocks.to_space) return map_of_view(blocks.in_spatial_order(in[0]), result);
    const Dims strides = row_major_strides(in[0]);
    const int height = blocks.height_axis;
    const std::int64_t size = blocks.size;
    View view{{result[0], result[height], result[height + 1]},
              {strides[0], size * strides[height], size * strides[height + 1]}};
    for (const int axis : {blocks.depth_axis, height + 1, height}) {
      view.shape.insert(blocks.depth_axis, axis == blocks.depth_axis ? in[0][axis] : size);
      view.strides.insert(blocks.depth_axis, strides[axis]);
    }
    return map_of_view(view, result);
  };
  return steps.read_inputs(node, {0}, rule);
}

/// The coordinate counts the diagonals, from the lowest that is kept.
int band_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  const auto rule = [given_lower = scalar_index(indexing_parameter(node, 1), "num_lower"),
                     given_upper = scalar_index(indexing_parameter(node, 2), "num_upper")](
                        std::span<const Shape> in) {
    require_least_rank(in[0], 2, "the input");
    const int rows = in[0].rank() - 2;
    if (given_lower > in[0][rows] || given_upper > in[0].back()) reject("the band is too wide");
    const std::int64_t lower = given_lower < 0 ? in[0][rows] : given_lower;
    const std::int64_t upper = given_upper < 0 ? in[0].back() : given_upper;
    IndexMap map = map_of_view(View::whole(in[0]), in[0]);
    IndexMap::Affine diagonal = map.along(rows + 1, lower);
    diagonal.steps[rows] = -1;
    map.coordinates = {{IndexMap::Edge::kFill, lower + upper + 1, 0, diagonal}};
    return map;
  };
  return steps.read_inputs(node, {0}, rule);
}

int range_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  const DType dtype = node.outputs[0].dtype;
  const DType wide = contains(kInts, dtype) ? DType::kInt64 : widened(dtype);
  std::array<Tensor, 3> bounds;
  for (int i = 0; i < std::ssize(bounds); ++i) {
    require_lenient_scalar(indexing_parameter(node, i).shape(), "a bound");
    bounds[i] = indexing_parameter(node, i).reshaped({});
  }
  const auto count =
      [length = range_length(bounds[0], bounds[1], bounds[2])](std::span<const Shape> /*in*/) {
        IndexMap map(Shape{length});
        map.place = map.along(0);
        map.source = IndexMap::kNone;
        return map;
      };
  const int index = steps.converted(steps.read(DType::kInt64, {}, count, nullptr), wide);
  const int distance = steps.compute("Mul", index, steps.constant(cast(bounds[2], wide)));
  return steps.converted(steps.compute("AddV2", steps.constant(cast(bounds[0], wide)), distance),
                         dtype);
}

}  // namespace

void add_layout_formulas(IndexingOps& ops) {
  for (const char* op : {"Pad", "PadV2", "MirrorPad"}) ops[op] = {pad_formula, {1}};
  ops["Tile"] = {tile_formula, {1}};
  ops["BroadcastTo"] = {broadcast_formula, {1}};
  ops["ReverseV2"] = {reverse_formula, {1}};
  ops["Transpose"] = {transpose_formula, {1}, keeps_last_axis};
  ops["Unpack"] = {unpack_formula};
  ops["SplitV"] = {uneven_split_formula, {1, 2}};
  for (const char* op : {"DepthToSpace", "SpaceToDepth"}) ops[op] = {depth_blocks_formula};
  ops["MatrixBandPart"] = {band_formula, {1, 2}};
  ops["Range"] = {range_formula, {0, 1, 2}};
}

}  // namespace headrace
