#include <headrace/shape_rules.h>

#include "formats/onnx/import/lowerings.h"

namespace headrace::onnx::importing {
namespace {

/// What is added before and after each axis. A negative amount is cut off.
struct Borders {
  Sizes before;
  Sizes after;
};

/// One number for each axis, from those for some axes.
Sizes spread_over_axes(const Expr& x, const std::optional<Expr>& axes, const Sizes& listed,
                       Sizes all) {
  if (!axes) {
    if (listed.size() != all.size())
      reject("{} numbers do not fit rank {}", listed.size(), all.size());
    return listed;
  }
  const std::optional<Integers> known = known_integers(*axes);
  if (!known)
    return entries_of(op("_ScatterElements",
                         {vector_of(x.builder(), all), *axes, vector_of(x.builder(), listed)}));
  if (known->size() != listed.size())
    reject("{} numbers do not fit {} axes", listed.size(), known->size());
  for (std::size_t i = 0; i < listed.size(); ++i)
    all[normalize_axis((*known)[i], rank_of(x))] = listed[i];
  return all;
}

/// What is added, without what is cut off.
Borders additions_of(Borders borders) {
  for (Sizes* side : {&borders.before, &borders.after}) {
    for (Size& amount : *side) amount = larger(amount, 0);
  }
  return borders;
}

Expr cropped(Expr x, const Borders& borders) {
  Builder& builder = x.builder();
  for (int axis = 0; axis < std::ssize(borders.before); ++axis) {
    const Size after = borders.after[axis];
    // Not from the axis's length, so that the slice goes once the amounts are known to be positive.
    const Size end =
        after.known()
            ? (after.known() < 0 ? after : kToTheEnd)
            : Size(select(after.on(builder) < 0, after.on(builder), builder.constant(kToTheEnd)));
    x = slice_along(x, axis, larger(0 - borders.before[axis], 0), end);
  }
  return x;
}

/// One side may cut off what the other adds.
Expr padded_with(const Expr& x, const Borders& borders, const Expr& value) {
  const Borders added = additions_of(borders);
  return cropped(pad(x, added.before, added.after, value), borders);
}

/// Pads with elements of the tensor itself, by gathering them.
Expr padded_from_itself(Expr x, const Borders& borders, std::string_view mode) {
  Builder& builder = x.builder();
  for (int axis = 0; axis < std::ssize(borders.before); ++axis) {
    if (borders.before[axis].is(0) && borders.after[axis].is(0)) continue;
    const Size length = size_along(x, axis);
    Expr places = iota(builder, borders.before[axis] + length + borders.after[axis]) -
                  borders.before[axis].on(builder);
    if (mode == "edge") {
      places = minimum(maximum(places, like(places, 0)), (length - 1).on(builder));
    } else if (mode == "wrap") {
      places = places % length.on(builder);
    } else {
      const Expr period = larger(2 * length - 2, 1).on(builder);
      places = minimum(places % period, period - places % period);
    }
    x = gather(x, places, axis);
  }
  return x;
}

bool is_sure_to_reflect_twice(const Expr& x, const Borders& borders) {
  for (int axis = 0; axis < rank_of(x); ++axis) {
    const auto most = larger(borders.before[axis], borders.after[axis]).known();
    if (x.shape()[axis] > 0 && most >= x.shape()[axis]) return true;
  }
  return false;
}

Outputs lower_pad(Source& node) {
  const std::optional<Expr> pads = node.integers_or_input("pads", 1);
  if (!pads) reject("it has no pads");
  const Sizes amounts = entries_of(*pads);
  const std::optional<Expr> axes = node.optional(3);
  if (amounts.size() % 2 != 0) reject("it has an odd number of pads");
  const auto middle = amounts.begin() + std::ssize(amounts) / 2;
  Expr x = axes ? node[0] : with_rank(node[0], static_cast<int>(amounts.size() / 2));
  const Sizes none(rank_of(x), 0);
  Borders borders{spread_over_axes(x, axes, {amounts.begin(), middle}, none),
                  spread_over_axes(x, axes, {middle, amounts.end()}, none)};
  const std::optional<Expr> given =
      node.has("value") ? like(x, node.real("value")) : node.optional(2);
  const std::string mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") {
    const bool has_value = given && given->shape().num_elements() != 0;
    return padded_with(x, borders, has_value ? as_scalar(*given) : zero_like(x));
  }
  x = cropped(x, borders);
  borders = additions_of(borders);
  if (mode != "reflect" || is_sure_to_reflect_twice(x, borders))
    return padded_from_itself(x, borders, mode);
  const Expr paddings = transpose(
      reshape(vector_of(node.builder(), borders.before + borders.after), {2, rank_of(x)}), {1, 0});
  return op("MirrorPad", {x, paddings}, {{"mode", "REFLECT"}});
}

Outputs lower_center_crop_pad(Source& node) {
  const Expr x = node[0];
  const Sizes sizes = sizes_of(x);
  const Sizes wanted =
      spread_over_axes(x, node.integers_or_input("axes", 2), entries_of(node[1]), sizes);
  Borders borders;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    // An odd one out is added or cut at the end.
    const Size growth = wanted[axis] - sizes[axis];
    borders.before.push_back(larger(growth, 0) / 2 - larger(0 - growth, 0) / 2);
    borders.after.push_back(growth - borders.before.back());
  }
  return padded_with(x, borders, zero_like(x));
}

}  // namespace

void add_padding_lowerings(Lowerings& table) {
  table.add("Pad", lower_pad);
  table.add("CenterCropPad", lower_center_crop_pad);
}

}  // namespace headrace::onnx::importing
