#include "formats/onnx/carried.h"
#include "formats/onnx/import/canvas.h"
#include "formats/onnx/import/lowerings.h"
#include "formats/onnx/import/ops/products.h"
#include "formats/onnx/import/ops/windows.h"
#include "ops/shapes/indices.h"

namespace headrace::onnx::importing {
namespace {

/// The weights, the window and the groups of any kind of convolution.
struct Convolution {
  Convolution(Source& node, const Expr& x, const Expr& given)
      : weights(with_rank(given, rank_for(node, x, given))),
        windows(node, sizes_of(weights, 2)),
        groups(node.integer("group", 1)),
        filter(filter_of(node, weights)) {
    if (windows.axes() > 3) unsupported("more than three axes");
    if (groups < 1) reject("group must be positive");
    const Integers stated = node.integers("kernel_shape");
    if (!stated.empty() &&
        !Shape(stated).is_compatible_with(sub_shape(weights.shape(), 2, rank_of(weights))))
      reject("kernel_shape does not fit weights of shape {}", to_string(weights.shape()));
    attrs = {{"strides", Windows::for_all_axes(windows.strides)},
             {"dilations", Windows::for_all_axes(windows.dilations)}};
    if (!sub_shape(weights.shape(), 0, 2).is_fully_known()) attrs.emplace(kGroupsAttr, groups);
  }

  static int rank_for(Source& node, const Expr& x, const Expr& weights) {
    if (node.has("kernel_shape")) return static_cast<int>(node.integers("kernel_shape").size()) + 2;
    return rank_of(weights.shape().has_rank() ? weights : x);
  }

  /// Constant weights are turned now, so that a run without passes does not do it each time.
  static Expr filter_of(Source& node, const Expr& weights) {
    const Dims layout = to_filter_layout(rank_of(weights));
    const Tensor* const constant = weights.value().constant();
    const Expr filter =
        constant ? node.builder().constant(node.canvas().context().transposed(*constant, layout))
                 : transpose(weights, layout);
    return rank_of(weights) == 3 ? unsqueeze(filter, 0) : filter;
  }

  /// Our ops tell the groups from the channels, so those must be what `group` implies.
  Expr image_of(const Expr& x, const Size& channels) const {
    const Expr image = windows.image_of(x);
    const std::optional<std::int64_t> count = channels.known();
    if (!count || image.shape().back() == count) return image;
    Shape shape = Shape::of_rank(rank_of(image));
    shape.back() = *count;
    return op("EnsureShape", {image}, {{"shape", shape}});
  }

  /// Sets the padding in `attrs`, or else adds it to the image.
  Expr padded(const Expr& image, const Expr& value) {
    const Windows::Padding padding = windows.padding_for(image);
    const std::optional<Attrs> stated = windows.auto_pad == "SAME_UPPER"
                                            ? Attrs{{"padding", "SAME"}}
                                            : Windows::padding_attrs(padding);
    attrs.merge(stated.value_or(Attrs{{"padding", "VALID"}}));
    return stated ? image : padding.around(image, value);
  }

  Expr finished(const Expr& image, const std::optional<Expr>& bias) const {
    return windows.result_from(bias ? op("BiasAdd", {image, *bias}) : image);
  }

  Expr weights;
  Windows windows;
  std::int64_t groups;
  Expr filter;
  Attrs attrs;
};

/// What a transposed convolution cuts from its full result, and the sizes that are left.
struct Trimming {
  Windows::Padding cut;
  Sizes full;
  Sizes kept;
  bool fits_strides = true;  // whether `output_padding` is less than each
};

Trimming trimming_of(Source& node, const Windows& windows, const Expr& image) {
  const Integers extra = windows.per_axis(node.integers("output_padding"), 0, "output_padding");
  Integers wanted = node.integers("output_shape");
  if (std::ssize(wanted) == node[1].shape().rank() && wanted.size() > 2)
    wanted.erase(wanted.begin(), wanted.begin() + 2);
  const bool has_shape = !wanted.empty();
  wanted = windows.per_axis(wanted, 1, "output_shape");
  Trimming trimming{windows.stated};
  for (int axis = 0; axis < windows.axes(); ++axis) {
    const std::int64_t stride = windows.strides[axis];
    const Size full = (size_along(image, axis + 1) - 1) * stride + windows.reach(axis);
    Size& before = trimming.cut.before[axis];
    Size& after = trimming.cut.after[axis];
    if (has_shape || windows.pads_to_same_size()) {
      const Size total = has_shape ? full + extra[axis] - wanted[axis]
                                   : larger(windows.reach(axis) + (extra[axis] - stride), 0);
      before = larger(windows.auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2, 0);
      after = total - before;
    }
    trimming.full.push_back(full);
    trimming.kept.push_back(full + extra[axis] - before - after);
    trimming.fits_strides &= extra[axis] >= 0 && extra[axis] < stride && after.known() >= 0;
  }
  return trimming;
}

/// It is the gradient of the convolution that maps its result to its input.
Outputs lower_transposed_convolution(Source& node) {
  Convolution conv(node, node[0], node[1]);
  const Expr image = conv.image_of(node[0], size_along(conv.weights, 0));
  const Trimming trimming = trimming_of(node, conv.windows, image);
  const std::optional<Attrs> padding =
      trimming.fits_strides ? Windows::padding_attrs(trimming.cut) : std::nullopt;
  conv.attrs.merge(padding.value_or(Attrs{{"padding", "VALID"}}));
  const Sizes sizes = Sizes{size_along(image, 0)} + (padding ? trimming.kept : trimming.full) +
                      Sizes{size_along(conv.weights, 1) * conv.groups};
  Expr result =
      op(conv.windows.axes() == 3 ? "Conv3DBackpropInputV2" : "Conv2DBackpropInput",
         {vector_of(node.builder(), sizes, DType::kInt32), conv.filter, image}, conv.attrs);
  for (int axis = 0; axis < conv.windows.axes() && !padding; ++axis) {
    const Size end = trimming.cut.before[axis] + trimming.kept[axis];
    result =
        pad_along(result, axis + 1, 0, larger(end - trimming.full[axis], 0), zero_like(result));
    result = slice_along(result, axis + 1, trimming.cut.before[axis], end);
  }
  return conv.finished(result, node.optional(2));
}

Outputs lower_causal_convolution(Source& node) {
  const Expr x = with_rank(node[0], 3);
  const Expr weights = with_rank(node[1], 3);
  const std::int64_t dilation = node.integer("dilation", 1);
  const std::optional<Expr> past = node.optional(3);
  const Expr all = past ? concat({*past, x}, 2)
                        : pad_along(x, 2, (size_along(weights, 2) - 1) * dilation, 0, zero_like(x));
  const DType working = widened(x.dtype());
  Expr y = op("DepthwiseConv2dNative",
              {unsqueeze(channels_last(cast_to(all, working)), 1),
               unsqueeze(transpose(cast_to(weights, working), {2, 0, 1}), 0)},
              {{"strides", Integers{1, 1, 1, 1}},
               {"dilations", Integers{1, 1, dilation, 1}},
               {"padding", "VALID"}});
  if (const std::optional<Expr> bias = node.optional(2))
    y = op("BiasAdd", {y, cast_to(*bias, working)});
  if (node.choice("activation", {"none", "silu", "swish"}) != "none") y = y * op("Sigmoid", {y});
  return {cast_to(channels_first(squeeze(y, {1})), x.dtype()),
          slice_along(all, 2, size_along(x, 2), kToTheEnd)};
}

/// From images of [batch, rows, columns, channels], at `places` of [batch, points] for each axis.
Expr bilinear_samples(const Expr& images, const Exprs& places) {
  const Sizes sizes = sizes_of(images);
  const Expr pixels = reshape(images, {sizes[0], sizes[1] * sizes[2], sizes[3]});
  Exprs terms;
  for (const int corner : {0, 1, 2, 3}) {
    Expr index = Size(0).on(images.builder());
    Expr weight = like(images, 1);
    for (const int axis : {0, 1}) {
      const Expr neighbour = op("Floor", {places[axis]}) + (corner >> axis & 1);
      const Expr length = sizes[axis + 1].on(images.builder());
      const Expr whole = cast_to(neighbour, DType::kInt64);
      const Expr is_inside = (whole >= 0) & (whole < length);
      index = index * length + select(is_inside, whole, like(whole, 0));
      weight =
          weight * select(is_inside, 1 - op("Abs", {places[axis] - neighbour}), like(weight, 0));
    }
    terms.push_back(op("GatherV2", {pixels, index, like(index, 1)}, {{"batch_dims", 1}}) *
                    unsqueeze(weight, -1));
  }
  return op("AddN", terms);
}

/// Samples each tap where its offset says, and then multiplies as a 1x1 convolution does.
Outputs lower_deformable_convolution(Source& node) {
  if (rank_of(node[1]) != 4) unsupported("other than two axes");
  Builder& builder = node.builder();
  const Convolution conv(node, node[0], node[1]);
  const Windows& windows = conv.windows;
  const std::int64_t parts = node.integer("offset_group", 1);
  const Sizes in = sizes_of(with_rank(node[0], 4));
  const Sizes out = sizes_of(with_rank(node[2], 4), 2);
  const Size taps = product_of(windows.taps);
  const Expr offsets = reshape(node[2], Sizes{in[0] * parts} + windows.taps + Sizes{2} + out);
  const Sizes points{in[0] * parts, taps * out[0] * out[1]};
  Exprs places;
  for (const int axis : {0, 1}) {
    const Expr plain = iota_along(builder, windows.taps[axis], axis, 4) * windows.dilations[axis] +
                       iota_along(builder, out[axis], axis + 2, 4) * windows.strides[axis] -
                       windows.stated.before[axis].on(builder);
    places.push_back(reshape(
        gather(offsets, Size(axis).on(builder), 3) + cast_to(plain, offsets.dtype()), points));
  }
  Expr samples = bilinear_samples(
      channels_last(reshape(node[0], {in[0] * parts, in[1] / parts, in[2], in[3]})), places);
  if (const std::optional<Expr> mask = node.optional(4))
    samples = samples * reshape(*mask, points + Sizes{1});
  samples = transpose(reshape(samples, {in[0], parts, taps, out[0] * out[1], in[1] / parts}),
                      {0, 3, 1, 4, 2});
  const Sizes own = sizes_of(conv.weights);
  const Expr filter = reshape(transpose(conv.weights, {1, 2, 3, 0}), {1, 1, own[1] * taps, own[0]});
  return conv.finished(
      op("Conv2D", {reshape(samples, {in[0], out[0], out[1], own[1] * conv.groups * taps}), filter},
         {{"strides", Integers{1, 1, 1, 1}}, {"padding", "VALID"}}),
      node.optional(3));
}

/// Adds each element of each block to its place in the padded image, and crops that.
Outputs lower_columns_to_image(Source& node) {
  Builder& builder = node.builder();
  const Expr x = with_rank(node[0], 3);
  const Windows windows(node, entries_of(node[2]));
  const int axes = windows.axes();
  const Sizes stated = entries_of(node[1]);
  if (stated.size() != entries_of(node[2]).size()) reject("the image and the block differ in rank");
  const Sizes image = Sizes(axes - stated.size(), 1) + stated;
  Sizes padded;
  Expr places = Size(0).on(builder);
  for (int axis = 0; axis < axes; ++axis) {
    padded.push_back(image[axis] + windows.stated.before[axis] + windows.stated.after[axis]);
    const Size blocks = (padded[axis] - windows.reach(axis)) / windows.strides[axis] + 1;
    places = places * padded[axis].on(builder) +
             iota_along(builder, windows.taps[axis], axis, 2 * axes) * windows.dilations[axis] +
             iota_along(builder, blocks, axes + axis, 2 * axes) * windows.strides[axis];
  }
  const Sizes planes{size_along(x, 0), size_along(x, 1) / product_of(windows.taps)};
  const Sizes rows = planes + Sizes{product_of(windows.taps) * size_along(x, 2)};
  Expr sums = op("_ScatterElements",
                 {filled(planes + Sizes{product_of(padded)}, zero_like(x)),
                  broadcast_to(flatten(places), rows), reshape(x, rows)},
                 {{"axis", 2}, {"reduction", "add"}});
  sums = reshape(sums, planes + padded);
  for (int axis = 0; axis < axes; ++axis)
    sums = slice_along(sums, axis + 2, windows.stated.before[axis],
                       windows.stated.before[axis] + image[axis]);
  return reshape(sums, planes + stated);
}

}  // namespace

Expr convolved(Source& node, const Expr& x, const Expr& weights, const std::optional<Expr>& bias) {
  Convolution conv(node, x, weights);
  const Expr image =
      conv.padded(conv.image_of(x, size_along(conv.weights, 1) * conv.groups), zero_like(x));
  if (conv.windows.axes() == 3)
    return conv.finished(op("Conv3D", {image, conv.filter}, conv.attrs), bias);
  if (conv.groups == 1 || conv.weights.shape()[1] != 1)
    return conv.finished(op("Conv2D", {image, conv.filter}, conv.attrs), bias);
  const Expr filter =
      reshape(conv.filter,
              conv.windows.taps + Sizes{conv.groups, size_along(conv.weights, 0) / conv.groups});
  return conv.finished(op("DepthwiseConv2dNative", {image, filter}, conv.attrs), bias);
}

Expr convolved_bytes(Source& node, const Expr& x, const Expr& weights, const Expr& x_zero,
                     const Expr& weight_zero) {
  Convolution conv(node, x, weights);
  if (conv.windows.axes() == 3) unsupported("three axes");
  const Expr image =
      conv.padded(conv.image_of(x, size_along(conv.weights, 1) * conv.groups), x_zero);
  return conv.finished(op("_IntegerConv2D", {image, conv.filter, x_zero, weight_zero}, conv.attrs),
                       std::nullopt);
}

void add_convolution_lowerings(Lowerings& table) {
  table.add("Conv",
            [](Source& node) { return convolved(node, node[0], node[1], node.optional(2)); });
  table.add("ConvTranspose", lower_transposed_convolution);
  table.add("CausalConvWithState", lower_causal_convolution);
  table.add("DeformConv", lower_deformable_convolution);
  table.add("Col2Im", lower_columns_to_image);
}

}  // namespace headrace::onnx::importing
