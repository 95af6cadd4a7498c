#include "formats/onnx/carried.h"
#include "formats/onnx/export/draft.h"
#include "formats/onnx/export/spellings.h"

// Convolutions, pools and matrix products.
namespace headrace::onnx::exporting {
namespace {

/// The window of a convolution or a pool, in ONNX's attributes.
class WindowAttrs {
 public:
  explicit WindowAttrs(const Node& node)
      : node_(node),
        rank_(static_cast<int>(node.attr<Attr::List>("strides").size())),
        first_axis_(node.attr<std::string>("data_format").starts_with("NC") ? 2 : 1) {
    if (rank_ < 4 || rank_ > 5) reject("it has {} strides", rank_);
  }

  int rank() const { return rank_; }
  /// Of the images, whose channels come first in ONNX.
  Dims layout() const { return first_axis_ == 2 ? Dims() : to_channels_last(rank_); }
  std::int64_t channels_of(const Shape& image) const {
    return image.rank() == rank_ ? image[first_axis_ == 2 ? 1 : rank_ - 1] : kUnknownDim;
  }

  Integers spatial(const Dims& all) const {
    Integers numbers(rank_ - 2, kUnknownDim);
    if (all.size() == rank_) std::copy_n(all.begin() + first_axis_, rank_ - 2, numbers.begin());
    return numbers;
  }
  Integers spatial(const char* attr) const {
    if (!node_.attrs.contains(attr)) return Integers(rank_ - 2, 1);
    const Integers numbers = spatial(Dims(node_.list_attr<std::int64_t>(attr)));
    if (std::ranges::min(numbers) < 1) reject("{} must be {} positive numbers", attr, rank_);
    return numbers;
  }

  std::int64_t reach(const Integers& taps, int axis) const {
    return (taps[axis] - 1) * spatial("dilations")[axis] + 1;
  }

  /// All that comes before each axis, and then all after. Nothing if that depends on open sizes.
  std::optional<Integers> pads(const Shape& image, const Integers& taps) const {
    const int axes = rank_ - 2;
    const auto& kind = node_.attr<std::string>("padding");
    Integers pads(std::size_t{2} * axes);
    for (int axis = 0; axis < axes && kind != "VALID"; ++axis) {
      if (kind == "EXPLICIT") {
        const auto amounts = node_.list_attr<std::int64_t>("explicit_paddings");
        for (const int side : {0, 1})
          pads[side * axes + axis] = amounts.at(2 * (first_axis_ + axis) + side);
        continue;
      }
      const std::int64_t stride = spatial("strides")[axis];
      const std::int64_t length = stride == 1 || taps[axis] == 1 ? 1 : spatial(image)[axis];
      // Runtimes would pad by a negative amount, and so move the windows.
      if (length < 0 && taps[axis] > 0 && stride > reach(taps, axis) + 1)
        unspellable("such long strides over an open size; pin the inputs' shapes, as with --shape");
      if (length < 0 || taps[axis] < 0) return std::nullopt;
      const std::int64_t total =
          std::max<std::int64_t>(0, (length - 1) / stride * stride + reach(taps, axis) - length);
      pads[axis] = total / 2;
      pads[axes + axis] = total - total / 2;
    }
    return pads;
  }

  Attrs attrs(const Shape& image, const Integers& taps) const {
    Attrs attrs = {{"strides", spatial("strides")}};
    if (node_.attrs.contains("dilations")) attrs.emplace("dilations", spatial("dilations"));
    if (std::ranges::min(taps) >= 0) attrs.emplace("kernel_shape", taps);
    const std::optional<Integers> amounts = pads(image, taps);
    amounts ? attrs.emplace("pads", *amounts) : attrs.emplace("auto_pad", "SAME_UPPER");
    return attrs;
  }

  Integers taps_of(const Shape& filter) const {
    return filter.rank() == rank_ ? Integers(filter.begin(), filter.end() - 2)
                                  : Integers(rank_ - 2, kUnknownDim);
  }

  /// `channels` are those of the images that the filter is slid over.
  std::int64_t groups(std::int64_t channels, const Shape& filter) const {
    if (node_.attrs.contains(kGroupsAttr)) return node_.attr<std::int64_t>(kGroupsAttr);
    const std::int64_t per_group = filter.rank() == rank_ ? filter[rank_ - 2] : kUnknownDim;
    if (node_.op.starts_with("Depthwise") && std::max(channels, per_group) > 0)
      return std::max(channels, per_group);
    if (channels <= 0 || per_group <= 0)
      unspellable("an unknown number of channels; pin the inputs' shapes, as with --shape");
    return channels / per_group;
  }

 private:
  const Node& node_;
  int rank_;
  int first_axis_;
};

/// A depthwise filter has the elements of a grouped one, with [channels, outputs each] for [1,
/// outputs].
Name depthwise_weights(const Target& t, const Integers& taps) {
  const Dims layout = to_filter_layout(4);
  if (const Target view = t.before(1);
      view.node.op == "Reshape" && view.shape().is_fully_known() &&
      view.shape() == Shape{taps[0], taps[1], 1, view.shape().back()})
    return view.in_layout(0, layout);
  if (const Wire& filter = t.wire(1); filter.constant.has_value() && filter.layout.empty()) {
    const Tensor grouped = filter.constant.reshaped(
        reshaped_shape(filter.constant.shape(), {taps[0], taps[1], 1, -1}));
    return t.frame.sheet().in_layout(t.node, Wire(grouped), layout);
  }
  return t.add("Transpose", {t.add("Reshape", {t[1], t.integers({0, 0, 1, -1})})},
               {{"perm", Integers{3, 2, 0, 1}}});
}

/// `others` follow the images and the weights.
Wire write_convolution(const Target& t, const char* theirs, const Names& others) {
  const WindowAttrs window(t.node);
  const Integers taps = window.taps_of(t.shape(1));
  Attrs attrs = window.attrs(t.shape(), taps);
  attrs.emplace("group", window.groups(window.channels_of(t.shape()), t.shape(1)));
  Names inputs{t.in_layout(0, window.layout()),
               t.node.op.starts_with("Depthwise")
                   ? depthwise_weights(t, taps)
                   : t.in_layout(1, to_filter_layout(window.rank()))};
  inputs.insert(inputs.end(), others.begin(), others.end());
  return {t.add(theirs, inputs, attrs), window.layout()};
}

Wire write_transposed_convolution(const Target& t, const Name& bias) {
  const WindowAttrs window(t.node);
  const Shape& result = t.node.outputs[0].shape;
  const Integers taps = window.taps_of(t.shape(1));
  const int axes = window.rank() - 2;
  std::optional<Integers> pads = window.pads(result, taps);
  if (!pads || t.shape(0) != Shape{window.rank()})
    unspellable("SAME padding of an open size; pin the inputs' shapes, as with --shape");
  // Where the size is open, the result is as long as it can be, and is cut afterwards.
  Integers extra;
  bool is_open = false;
  for (int axis = 0; axis < axes; ++axis) {
    const std::int64_t stride = window.spatial("strides")[axis];
    const std::int64_t length = window.spatial(result)[axis];
    const std::int64_t slack =
        length + (*pads)[axis] + (*pads)[axes + axis] - window.reach(taps, axis);
    const bool is_known = stride == 1 || (length >= 0 && taps[axis] >= 0);
    extra.push_back(is_known ? slack % stride : stride - 1);
    is_open |= !is_known;
  }
  const Attrs attrs = {{"strides", window.spatial("strides")},
                       {"dilations", window.spatial("dilations")},
                       {"pads", *pads},
                       {"output_padding", extra},
                       {"group", window.groups(window.channels_of(result), t.shape(1))}};
  Name image = t.add(
      "ConvTranspose",
      {t.in_layout(2, window.layout()), t.in_layout(1, to_filter_layout(window.rank())), bias},
      attrs);
  if (is_open) {
    const Integers own_axes = window.spatial(identity_permutation(window.rank()));
    Integers places;
    for (const std::int64_t axis : own_axes) places.push_back(axis_in(window.layout(), axis));
    image = t.add("Slice",
                  {image, t.integers(Integers(axes, 0)),
                   t.add("Gather", {t.as_vector(0), t.integers(own_axes)}), t.integers(places)});
  }
  return {image, window.layout()};
}

Wires spell_pool(const Target& t) {
  const WindowAttrs window(t.node);
  const char* const theirs = t.node.op.starts_with("Max") ? "MaxPool" : "AveragePool";
  return Wire(t.add(theirs, {t.in_layout(0, window.layout())},
                    window.attrs(t.shape(), window.spatial("ksize"))),
              window.layout());
}

Wires spell_matmul(const Target& t) {
  const bool is_batched = t.node.op != "MatMul";
  const auto operand = [&](int input, const char* flag) {
    const Name x =
        t.node.attr<bool>(flag) ? t.in_layout(input, moving_axis(t.rank(input), -1, -2)) : t[input];
    return t.cast_to(x, t.dtype(input), t.node.outputs[0].dtype);
  };
  return t.add("MatMul", {operand(0, is_batched ? "adj_x" : "transpose_a"),
                          operand(1, is_batched ? "adj_y" : "transpose_b")});
}

}  // namespace

std::optional<Wire> spell_with_bias(const Target& product, const Name& bias) {
  const Node& node = product.node;
  if (node.op == "MatMul" && product.dtype() == DType::kFloat32) {
    return product.add(
        "Gemm", {product[0], product[1], bias},
        {{"transA", node.attr<bool>("transpose_a")}, {"transB", node.attr<bool>("transpose_b")}});
  }
  const bool is_transposed = node.op == "Conv2DBackpropInput" || node.op == "Conv3DBackpropInputV2";
  if (!is_transposed && node.op != "Conv2D" && node.op != "DepthwiseConv2dNative" &&
      node.op != "Conv3D")
    return {};
  if (WindowAttrs(node).layout().empty()) return {};
  return is_transposed ? write_transposed_convolution(product, bias)
                       : write_convolution(product, "Conv", {bias});
}

void add_product_spellings(Spellings& table) {
  table["Conv2D"] = table["DepthwiseConv2dNative"] =
      table["Conv3D"] = [](const Target& t) { return write_convolution(t, "Conv", {}); };
  table["_IntegerConv2D"] = [](const Target& t) {
    return write_convolution(t, "ConvInteger", {t[2], t[3]});
  };
  table["Conv2DBackpropInput"] = table["Conv3DBackpropInputV2"] = [](const Target& t) {
    return write_transposed_convolution(t, "");
  };
  table["MaxPool"] = table["AvgPool"] = table["MaxPool3D"] = table["AvgPool3D"] = spell_pool;
  table["MatMul"] = table["BatchMatMul"] = table["BatchMatMulV2"] = table["BatchMatMulV3"] =
      spell_matmul;
  table["_IntegerMatMul"] = [](const Target& t) { return t.add("MatMulInteger", t.inputs()); };
  table["Einsum"] = [](const Target& t) {
    return t.add("Einsum", t.inputs(), t.attrs_named({"equation"}));
  };
  table["MatrixDeterminant"] = [](const Target& t) { return t.add("Det", t.inputs()); };
}

}  // namespace headrace::onnx::exporting
