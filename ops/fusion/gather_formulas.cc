#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/array/expansion.h"
#include "ops/array/gather.h"
#include "ops/array/nd_index.h"
#include "ops/array/slice_updates.h"
#include "ops/fusion/indexing.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

// Ops that read where a tensor of indices says.
namespace headrace {
namespace {

void require_integer_input(const Node& node, int input) {
  if (!contains(kInts, node.inputs[input].dtype())) fail_unsupported(node.inputs[input].dtype());
}

int gather_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  require_integer_input(node, 1);
  const bool has_axis = node.op == "GatherV2";
  const std::int64_t axis = has_axis ? scalar_index(indexing_parameter(node, 2), "the axis") : 0;
  const std::int64_t batch_dims = has_axis ? node.attr<std::int64_t>("batch_dims") : 0;
  const auto rule = [axis, batch_dims](std::span<const Shape> in) {
    const GatherAxes gather(in[0], in[1], axis, batch_dims);
    const Dims strides = row_major_strides(in[0]);
    const Dims index_strides = row_major_strides(in[1]);
    const int picked_axes = in[1].rank() - gather.batch_dims;
    IndexMap map(gather.output);
    for (int i = 0; i < in[0].rank(); ++i) {
      if (i != gather.axis) map.place.steps[i < gather.axis ? i : i + picked_axes - 1] = strides[i];
    }
    IndexMap::Affine entry = map.zero();
    for (int i = 0; i < in[1].rank(); ++i)
      entry.steps[i < gather.batch_dims ? i : i - gather.batch_dims + gather.axis] =
          index_strides[i];
    map.coordinates = {
        {IndexMap::Edge::kFail, in[0][gather.axis], strides[gather.axis], map.zero(), 1, entry}};
    return map;
  };
  return steps.read_inputs(node, {0, 1}, rule, true);
}

int gather_nd_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  require_integer_input(node, 1);
  const bool fails = !ignores_bad_indices(node);
  const auto rule = [fails](std::span<const Shape> in) {
    IndexMap map(nd_slices_shape(in[0], in[1]));
    const Dims strides = row_major_strides(in[0]);
    const Dims index_strides = row_major_strides(in[1]);
    const int picked_axes = in[1].rank() - 1;
    const auto depth = static_cast<int>(in[1].back());
    for (int i = depth; i < in[0].rank(); ++i)
      map.place.steps[picked_axes + i - depth] = strides[i];
    IndexMap::Affine entry = map.zero();
    std::copy_n(index_strides.begin(), picked_axes, entry.steps.begin());
    for (int i = 0; i < depth; ++i, ++entry.offset) {
      map.coordinates.push_back({fails ? IndexMap::Edge::kFail : IndexMap::Edge::kFill, in[0][i],
                                 strides[i], map.zero(), 1, entry});
    }
    return map;
  };
  return steps.read_inputs(node, {0, 1}, rule, fails);
}

int dynamic_slice_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  require_integer_input(node, 1);
  const Tensor& sizes = indexing_parameter(node, 2);
  require_rank(sizes.shape(), 1, "the sizes");
  const auto rule = [block = filled_shape(to_dims(sizes))](std::span<const Shape> in) {
    check_dynamic_block(in[0], block, in[1]);
    IndexMap map(block);
    map.place.steps = row_major_strides(in[0]);
    for (int i = 0; i < block.rank(); ++i) {
      if (block[i] == in[0][i]) continue;
      map.coordinates.push_back({IndexMap::Edge::kClamp,
                                 in[0][i] - block[i] + 1,
                                 map.place.steps[i],
                                 map.zero(),
                                 1,
                                 {map.zero().steps, i}});
    }
    return map;
  };
  return steps.read_inputs(node, {0, 1}, rule);
}

/// Reads `on_value` where the index less the position along the new axis is in [0, 1).
int one_hot_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  require_integer_input(node, 0);
  const auto rule = [depth = filled_shape({scalar_index(indexing_parameter(node, 1), "the depth")}),
                     given_axis = node.attr<std::int64_t>("axis")](std::span<const Shape> in) {
    for (const int i : {0, 2}) require_rank(in[i], 0, "each value");
    const int axis = one_hot_axis(in[1], given_axis);
    IndexMap map(stacked_shape(in[1], depth[0], axis));
    IndexMap::Affine position = map.zero();
    position.steps[axis] = -1;
    IndexMap::Affine entry{row_major_strides(in[1])};
    entry.steps.insert(axis, 0);
    map.coordinates = {{IndexMap::Edge::kFill, 1, 0, position, 1, entry}};
    map.fill = 2;
    return map;
  };
  return steps.read_inputs(node, {2, 0, 3}, rule);
}

}  // namespace

void add_gather_formulas(IndexingOps& ops) {
  ops["Gather"] = {gather_formula};
  ops["GatherV2"] = {gather_formula, {2}};
  ops["GatherNd"] = {gather_nd_formula};
  ops["XlaDynamicSlice"] = {dynamic_slice_formula, {2}};
  ops["OneHot"] = {one_hot_formula, {1}};
}

}  // namespace headrace
