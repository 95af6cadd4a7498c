#include <numeric>

#include "formats/onnx/export/spellings.h"
#include "ops/nn/recurrence.h"
#include "ops/nn/resampling.h"

// Norms, resampling, recurrent layers and quantization.
namespace headrace::onnx::exporting {
namespace {

Dims image_layout(const Target& t) {
  return is_channels_first(t.node) ? Dims() : to_channels_last(4);
}

/// An empty constant stands for an input that is left out.
Name unless_empty(const Target& t, int input) {
  return t.shape(input).num_elements() == 0 ? "" : t[input];
}

Wires spell_batch_norm(const Target& t) {
  if (t.node.attr<bool>("is_training")) unspellable("training");
  const auto& format = t.node.attr<std::string>("data_format");
  const Dims layout =
      format.starts_with("NC") ? Dims() : to_channels_last(static_cast<int>(format.size()));
  Names inputs{t.in_layout(0, layout)};
  for (int i = 1; i <= 4; ++i) inputs.push_back(t.cast_to(t[i], t.dtype(i), t.dtype()));
  return Wire(t.add("BatchNormalization", inputs, t.attrs_named({"epsilon"})), layout);
}

Wires spell_response_norm(const Target& t) {
  const std::int64_t size = 2 * t.node.attr<std::int64_t>("depth_radius") + 1;
  Attrs attrs = t.attrs_named({"beta", "bias"});
  attrs.insert({{"size", size}, {"alpha", t.node.attr<float>("alpha") * static_cast<float>(size)}});
  return Wire(t.add("LRN", {t.in_layout(0, to_channels_last(4))}, attrs), to_channels_last(4));
}

Wires spell_space_blocks(const Target& t) {
  const Dims layout = image_layout(t);
  return Wire(t.add(t.node.op, {t.in_layout(0, layout)},
                    {{"blocksize", t.node.attr<std::int64_t>("block_size")}}),
              layout);
}

/// With the resized axes last and in order, which is all that some runtimes take.
Wires spell_resize(const Target& t) {
  const Resampling how(t.node);
  if (how.coordinates == Resampling::Coordinates::kSymmetric) t.need_opset(19);
  Attrs attrs = t.attrs_named({"mode", "coordinate_transformation_mode", "nearest_mode",
                               "keep_aspect_ratio_policy", "cubic_coeff_a", "extrapolation_value",
                               "exclude_outside", "antialias"});
  Dims layout;
  if (!how.axes.empty() && !t.shape().has_rank()) {
    attrs.emplace("axes", how.axes);
  } else if (!how.axes.empty()) {
    const Dims listed = how.axes_of(t.rank());
    Dims order = identity_permutation(t.rank());
    for (const std::int64_t axis : listed)
      order =
          followed_by(order, moving_axis(t.rank(), static_cast<int>(inverse_of(order)[axis]), -1));
    layout = inverse_of(order);
    Integers last_axes(listed.size());
    std::iota(last_axes.begin(), last_axes.end(), t.rank() - listed.size());
    if (listed.size() < t.rank()) attrs.emplace("axes", last_axes);
  }
  return Wire(
      t.add("Resize",
            {t.in_layout(0, layout), unless_empty(t, 1), unless_empty(t, 2), unless_empty(t, 3)},
            attrs),
      layout);
}

Wires spell_image_resize(const Target& t) {
  const bool is_linear = t.node.op == "ResizeBilinear";
  const bool aligns_corners = t.node.attr<bool>("align_corners");
  const bool is_centred = t.node.attr<bool>("half_pixel_centers");
  // TensorFlow's nearest pixel, floor(x + 0.5), is x rounded with its ties up.
  const Attrs attrs = {
      {"mode", is_linear ? "linear" : "nearest"},
      {"coordinate_transformation_mode",
       aligns_corners ? "align_corners" : (is_centred ? "half_pixel" : "asymmetric")},
      {"nearest_mode", aligns_corners || is_centred ? "round_prefer_ceil" : "floor"},
      {"axes", Integers{2, 3}}};
  const Name images =
      t.cast_to(t.in_layout(0, to_channels_last(4)), t.dtype(), t.node.outputs[0].dtype);
  return Wire(t.add("Resize", {images, "", "", t.as_vector(1)}, attrs), to_channels_last(4));
}

Wires spell_grid_sample(const Target& t) {
  const int rank = t.node.outputs[0].shape.has_rank() ? t.node.outputs[0].shape.rank() : t.rank();
  if (rank != 4) t.need_opset(20);
  Attrs attrs = t.attrs_named({"padding_mode", "align_corners"});
  const auto& mode = t.node.attr<std::string>("mode");
  attrs.emplace("mode", t.opset() < 20 && mode != "nearest" ? "bi" + mode : mode);
  return Wire(t.add("GridSample", {t.in_layout(0, to_channels_last(rank)), t[1]}, attrs),
              to_channels_last(rank));
}

Wires spell_roi_align(const Target& t) {
  const Attrs attrs = t.attrs_named({"mode", "coordinate_transformation_mode", "output_height",
                                     "output_width", "sampling_ratio", "spatial_scale"});
  return Wire(t.add("RoiAlign", {t.in_layout(0, to_channels_last(4)), t[1], t[2]}, attrs),
              to_channels_last(4));
}

Wires spell_recurrent(const Target& t) {
  const Recurrence layer(t.node);
  const bool is_lstm = layer.cell == Recurrence::Cell::kLstm;
  Attrs attrs = t.attrs_named({"direction", "activations", "activation_alpha", "activation_beta"});
  const std::int64_t hidden = t.node.outputs[1].shape.back();
  if (hidden < 0) unspellable("an unknown hidden size");
  attrs.emplace("hidden_size", hidden);
  if (layer.clip > 0) attrs.emplace("clip", layer.clip);
  if (is_lstm) attrs.emplace("input_forget", layer.couples_input_and_forget);
  if (layer.cell == Recurrence::Cell::kGru)
    attrs.emplace("linear_before_reset", layer.is_linear_before_reset);
  Names inputs;
  for (int i = 0; i <= (is_lstm ? Recurrence::kPeepholes : Recurrence::kInitialH); ++i)
    inputs.push_back(i <= Recurrence::kR ? t[i] : unless_empty(t, i));
  const Names outputs =
      t.add_with_outputs(is_lstm ? 3 : 2, t.node.attr<std::string>("cell"), inputs, attrs);
  return {outputs.begin(), outputs.end()};
}

Wires spell_conversion(const Target& t) {
  const std::int64_t block = t.node.attr<std::int64_t>("block_size");
  const bool has_one_scale = t.shape(1).num_elements() == 1;
  if (t.dtype(1) != DType::kFloat32) t.need_opset(19);
  if (block > 0 || size_of(t.dtype(2)) == 2) t.need_opset(21);
  const Dims layout = block > 0 ? Dims() : t.layout();
  Attrs attrs;
  if (!has_one_scale || block > 0)
    attrs.emplace("axis", axis_in(layout, t.node.attr<std::int64_t>("axis")));
  if (block > 0) attrs.emplace("block_size", block);
  // ONNX wants as many zero points as scales.
  const Name zero =
      t.shape(2) == t.shape(1) ? t[2] : t.add("Expand", {t[2], t.add("Shape", {t[1]})});
  return Wire(t.add(t.node.op == "_Quantize" ? "QuantizeLinear" : "DequantizeLinear",
                    {t.in_layout(0, layout), t[1], zero}, attrs),
              layout);
}

}  // namespace

void add_layer_spellings(Spellings& table) {
  table["FusedBatchNorm"] = table["FusedBatchNormV2"] = table["FusedBatchNormV3"] =
      spell_batch_norm;
  table["LRN"] = spell_response_norm;
  table["DepthToSpace"] = table["SpaceToDepth"] = spell_space_blocks;
  table["_Resize"] = spell_resize;
  table["ResizeBilinear"] = table["ResizeNearestNeighbor"] = spell_image_resize;
  table["_GridSample"] = spell_grid_sample;
  table["_RoiAlign"] = spell_roi_align;
  table["_ClassSuppression"] = [](const Target& t) {
    return t.add("NonMaxSuppression", t.inputs(), t.attrs_named({"center_point_box"}));
  };
  table["_Recurrent"] = spell_recurrent;
  table["_Quantize"] = table["_Dequantize"] = spell_conversion;
  table["_DynamicQuantize"] = [](const Target& t) {
    const Names parts =
        t.add_with_outputs(3, "DynamicQuantizeLinear", {t.in_layout(0, t.layout())});
    return Wires{Wire(parts[0], t.layout()), Wire(parts[1]), Wire(parts[2])};
  };
}

}  // namespace headrace::onnx::exporting
