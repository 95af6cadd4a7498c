#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/fusion/indexing.h"
#include "ops/nn/resampling_taps.h"
#include "ops/nn/resize.h"
#include "ops/nn/resize_grid.h"

// Places and weights are tables that the CPU's own code works out, so the lengths of the resized
// axes must be known. The blends are the CPU's too, step for step.
namespace headrace {
namespace {

/// For each position along a resized axis, the one that it reads.
struct PlaceTable {
  int axis;
  std::int64_t length;
  int places;  // a value
};

template <class T, class Entry>
int table_of(IndexingSteps& steps, std::int64_t length, int later_axes, const Entry& entry) {
  Shape shape(Dims::filled(later_axes + 1, 1));
  shape[0] = length;
  Tensor table(kDTypeOf<T>, shape);
  for (std::int64_t at = 0; T & value : table.mutable_values<T>()) value = entry(at++);
  return steps.constant(table);
}

template <class Place>
PlaceTable place_table(IndexingSteps& steps, int axis, std::int64_t length, const Place& place) {
  return {axis, length, table_of<std::int64_t>(steps, length, 0, place)};
}

int read_places(const Node& node, IndexingSteps& steps, const std::vector<PlaceTable>& tables) {
  std::vector<int> operands = {steps.stored_operand(node, 0)};
  for (const PlaceTable& table : tables) operands.push_back(table.places);
  const auto rule = [tables](std::span<const Shape> in) {
    Shape result = in[0];
    for (const PlaceTable& table : tables) result[table.axis] = table.length;
    IndexMap map(result);
    map.place.steps = row_major_strides(in[0]);
    for (int operand = 0; const PlaceTable& table : tables) {
      map.coordinates.push_back({IndexMap::Edge::kUnreached, in[0][table.axis],
                                 std::exchange(map.place.steps[table.axis], 0), map.zero(),
                                 ++operand, map.along(table.axis)});
    }
    return map;
  };
  return steps.read(node.inputs[0].dtype(), std::move(operands), rule, nullptr);
}

bool has_known_image_size(const Node& node) {
  const Shape& images = node.inputs[0].shape();
  return images.has_rank() && images.rank() == 4 && images[1] > 0 && images[2] > 0;
}

Shape resized_images(const Node& node) {
  if (!has_known_image_size(node)) reject("the size of the images is not known");
  return resized_shape(node.inputs[0].shape(), &indexing_parameter(node, 1));
}

int nearest_pixel_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  const Shape& from = node.inputs[0].shape();
  const Shape to = resized_images(node);
  const ResizeGrid grid(node);
  const auto along = [&](int axis) {
    return place_table(steps, axis, to[axis],
                       [&](std::int64_t at) { return grid.nearest(at, from[axis], to[axis]); });
  };
  return read_places(node, steps, {along(1), along(2)});
}

int bilinear_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  const Shape& from = node.inputs[0].shape();
  const Shape to = resized_images(node);
  if (to == from) return steps.converted(steps.stored_operand(node, 0), DType::kFloat32);
  struct Between {
    PlaceTable lower;
    PlaceTable upper;
    int weights;
  };
  const ResizeGrid grid(node);
  const auto along = [&](int axis) -> Between {
    const auto pair = [&](std::int64_t at) { return grid.between(at, from[axis], to[axis]); };
    return {place_table(steps, axis, to[axis], [&](std::int64_t at) { return pair(at).lower; }),
            place_table(steps, axis, to[axis], [&](std::int64_t at) { return pair(at).upper; }),
            table_of<float>(steps, to[axis], 3 - axis,
                            [&](std::int64_t at) { return pair(at).weight; })};
  };
  const auto blend = [&](const Between& between, const auto& value_at) {
    const int lower = value_at(between.lower);
    const int rise = steps.compute("Sub", value_at(between.upper), lower);
    return steps.compute("AddV2", lower, steps.compute("Mul", rise, between.weights));
  };
  const Between columns = along(2);
  return blend(along(1), [&](const PlaceTable& row) {
    return blend(columns, [&](const PlaceTable& column) {
      return steps.converted(read_places(node, steps, {row, column}), DType::kFloat32);
    });
  });
}

std::vector<ResampledAxis> known_resampled_axes(const Node& node) {
  const Resampling how(node);
  const Shape& input = node.inputs[0].shape();
  if (!input.has_rank() || !is_resampled_by_formula(node)) reject("its formula does not apply");
  std::vector<ResampledAxis> axes =
      resampled_axes(how, input, indexing_parameter(node, 1), indexing_parameter(node, 2),
                     indexing_parameter(node, 3));
  for (const std::int64_t axis : how.axes_of(input.rank())) {
    if (input[axis] == kUnknownDim && indexing_parameter(node, 3).size() > 0)
      reject("an axis may or may not have its size already");
  }
  for (const ResampledAxis& axis : axes) {
    if (axis.input <= 0 || axis.output <= 0) reject("a resized axis is empty or not known");
  }
  return axes;
}

bool has_known_resampled_axes(const Node& node) {
  return succeeds([&] { known_resampled_axes(node); });
}

/// One of the inputs that each output blends along an axis.
struct Tap {
  PlaceTable places;
  int weights;
};

std::vector<Tap> taps_along(const Node& node, IndexingSteps& steps, const ResampledAxis& axis,
                            DType dtype) {
  const ResampleTaps taps(Resampling(node), axis, DType::kFloat64);
  const int later_axes = node.inputs[0].shape().rank() - 1 - axis.axis;
  std::vector<Tap> each;
  for (std::int64_t tap = 0; tap < taps.width; ++tap) {
    const auto place = [&](std::int64_t at) {
      return taps.places.values<std::int64_t>()[at * taps.width + tap];
    };
    const auto weight = [&](std::int64_t at) {
      return taps.weights.values<double>()[at * taps.width + tap];
    };
    const int weights = table_of<double>(steps, axis.output, later_axes, weight);
    each.push_back(
        {place_table(steps, axis.axis, axis.output, place), steps.converted(weights, dtype)});
  }
  return each;
}

/// The input after it has been blended along `axes`, at the `chosen` places along the others.
int blended_taps(const Node& node, IndexingSteps& steps, std::span<const std::vector<Tap>> axes,
                 std::vector<PlaceTable> chosen) {
  if (axes.empty())
    return steps.converted(read_places(node, steps, chosen), widened(node.outputs[0].dtype));
  std::optional<int> sum;
  chosen.emplace_back();
  for (const Tap& tap : axes.back()) {
    chosen.back() = tap.places;
    const int value = blended_taps(node, steps, axes.first(axes.size() - 1), chosen);
    const int term = steps.compute("Mul", tap.weights, value);
    sum = sum ? steps.compute("AddV2", *sum, term) : term;
  }
  return *sum;
}

int resample_formula(const Node& node, int /*port*/, IndexingSteps& steps) {
  constexpr std::size_t kMostReads = 16;
  const Resampling how(node);
  const std::vector<ResampledAxis> axes = known_resampled_axes(node);
  if (how.interpolation == Interpolation::kNearest) {
    std::vector<PlaceTable> tables;
    for (const ResampledAxis& axis : axes) {
      tables.push_back(place_table(steps, axis.axis, axis.output,
                                   [&](std::int64_t at) { return nearest_source(how, axis, at); }));
    }
    return read_places(node, steps, tables);
  }
  const DType dtype = node.outputs[0].dtype;
  std::vector<std::vector<Tap>> taps;
  for (std::size_t reads = 1; const ResampledAxis& axis : axes) {
    reads *= taps.emplace_back(taps_along(node, steps, axis, widened(dtype))).size();
    if (reads > kMostReads) reject("it blends too many elements");
  }
  return steps.converted(blended_taps(node, steps, taps, {}), dtype);
}

}  // namespace

bool is_resampled_by_formula(const Node& node) {
  const Resampling how(node);
  return how.coordinates != Resampling::Coordinates::kCrop &&
         (how.interpolation == Interpolation::kNearest ||
          (!how.antialiases && contains(kFloats | kHalves, node.outputs[0].dtype)));
}

void add_resize_formulas(IndexingOps& ops) {
  ops["ResizeNearestNeighbor"] = {nearest_pixel_formula, {1}, has_known_image_size};
  ops["ResizeBilinear"] = {bilinear_formula, {1}, has_known_image_size};
  ops["_Resize"] = {resample_formula, {1, 2, 3}, has_known_resampled_axes};
}

}  // namespace headrace
