#include "formats/onnx/export/spellings.h"

// Ops that make a tensor, measure one, or give one another shape.
namespace headrace::onnx::exporting {
namespace {

Wires spell_constant(const Target& t) {
  const Tensor* const value = t.node.output().constant();
  if (!value) unspellable("its dtype");
  return Wire(*value);
}

/// Without moving the input, whatever its layout.
Name sizes_of_input(const Target& t, int input) {
  const Dims& layout = t.layout(input);
  const Name sizes = t.add("Shape", {t.in_layout(input, layout)});
  return layout.empty() ? sizes
                        : t.add("Gather", {sizes, t.integers({layout.begin(), layout.end()})});
}

Name filled_with(const Target& t, const Name& sizes, const Tensor& value) {
  if (value.dtype() == DType::kString) return t.add("Expand", {t.constant(value), sizes});
  return t.add("ConstantOfShape", {sizes}, {{"value", value.reshaped({1})}});
}

Wires spell_transpose(const Target& t) {
  Dims permutation(t.fixed(1));
  transposed_shape(t.shape(), permutation);
  for (std::int64_t& axis : permutation) axis = normalize_axis(axis, permutation.size());
  Wire wire = t.wire(0);
  if (!wire.layout.empty())
    require_rank(Shape::of_rank(wire.layout.size()), permutation.size(), "the input");
  wire.layout = wire.layout.empty() ? permutation : followed_by(wire.layout, permutation);
  if (std::ranges::is_sorted(wire.layout)) wire.layout = {};
  return wire;
}

/// Whether `value` is the leading sizes of `x`, as import computes them.
bool lists_sizes_of(Value value, const Value& x) {
  if (value.node->op == "StridedSlice" && constant_dims(*value.node, 1) == Dims{0} &&
      constant_dims(*value.node, 3) == Dims{1})
    value = value.node->inputs[0];
  if (value.node->op == "ConcatV2") value = value.node->inputs[0];
  return value.node->op == "Shape" && value.node->inputs[0] == x;
}

/// Whether the input's layout only moves axes of size 1.
bool is_in_element_order(const Target& t) {
  if (t.layout().size() != t.shape().rank()) return false;
  Integers places;
  for (int axis = 0; axis < t.shape().rank(); ++axis) {
    if (t.shape()[axis] != 1) places.push_back(t.layout()[axis]);
  }
  return std::ranges::is_sorted(places);
}

Wires spell_reshape(const Target& t) {
  // The choice that import adds for a 0 is what ONNX does by default.
  if (const Target choice = t.before(1);
      choice.node.op == "SelectV2" && lists_sizes_of(choice.node.inputs[1], t.node.inputs[0])) {
    const Target test = choice.before(0);
    if (test.node.op == "Equal" && test.node.inputs[0] == choice.node.inputs[2] &&
        test.number(1) == 0)
      return t.add("Reshape", {t[0], choice.as_vector(2)});
  }
  const Name x = is_in_element_order(t) ? t.in_layout(0, t.layout()) : t[0];
  const std::optional<Integers> sizes = t.known(1);
  if (sizes && std::ranges::count(*sizes, 0) == 0) return t.add("Reshape", {x, t.integers(*sizes)});
  return t.add("Reshape", {x, t.as_vector(1)}, {{"allowzero", true}});
}

Wires spell_expand_dims(const Target& t) {
  Dims layout = t.layout();
  const std::optional<Integers> given = t.known(1);
  if (layout.empty() || !given) return t.add("Unsqueeze", {t[0], t.as_vector(1)});
  // The new axis stays just before the one that follows it in our value.
  const int axis = normalize_axis(given->at(0), layout.size() + 1);
  const std::int64_t place = axis < layout.size() ? layout[axis] : axis;
  const Name result = t.add("Unsqueeze", {t.in_layout(0, layout), t.integers({place})});
  for (std::int64_t& other : layout) other += int{other >= place};
  layout.insert(axis, place);
  return Wire(result, layout);
}

Wires spell_squeeze(const Target& t) {
  const auto axes = t.node.list_attr<std::int64_t>("squeeze_dims");
  if (axes.empty()) return t.add("Squeeze", {t[0]});
  Integers places;
  for (const std::int64_t axis : axes) places.push_back(axis_in(t.layout(), axis));
  return Wire(t.add("Squeeze", {t.in_layout(0, t.layout()), t.integers(places)}),
              layout_without(t.layout(), axes));
}

Wires spell_concat(const Target& t) {
  const int count = static_cast<int>(t.node.inputs.size()) - 1;
  const Dims layout = t.shared_layout(count);
  Names parts;
  for (int i = 0; i < count; ++i) parts.push_back(t.in_layout(i, layout));
  return Wire(t.add("Concat", parts, {{"axis", axis_in(layout, t.fixed(count).at(0))}}), layout);
}

Wires spell_pack(const Target& t) {
  const std::int64_t axis = t.node.attr<std::int64_t>("axis");
  Names parts;
  for (const Name& part : t.inputs())
    parts.push_back(t.add("Unsqueeze", {part, t.integers({axis})}));
  return parts.size() == 1 ? parts[0] : t.add("Concat", parts, {{"axis", axis}});
}

/// ONNX's Expand broadcasts both ways by itself.
Wires spell_broadcast(const Target& t) {
  if (const Target both = t.before(1); both.node.op == "BroadcastArgs") {
    const Node& first = *both.node.inputs[0].node;
    if ((first.op == "Shape" && first.inputs[0] == t.node.inputs[0]) ||
        (t.shape().is_fully_known() &&
         both.known(0) == Integers(t.shape().begin(), t.shape().end())))
      return t.add("Expand", {t[0], both.as_vector(1)});
  }
  return t.add("Expand", {t[0], t.as_vector(1)});
}

Wires spell_broadcast_sizes(const Target& t) {
  const std::int64_t count = t.node.outputs[0].shape.num_elements();
  if (count < 0) {
    const Name first = filled_with(t, t.as_vector(0), Tensor::scalar(false));
    return t.cast_to(t.add("Shape", {t.add("Expand", {first, t.as_vector(1)})}), DType::kInt64,
                     t.dtype());
  }
  const auto padded = [&](int input) {
    const std::int64_t missing = count - t.shape(input)[0];
    return missing == 0 ? t.as_vector(input)
                        : t.add("Concat", {t.integers(Integers(missing, 1)), t.as_vector(input)},
                                {{"axis", 0}});
  };
  const Name a = padded(0);
  return t.cast_to(t.add("Where", {t.add("Equal", {a, t.scalar(DType::kInt64, 1)}), padded(1), a}),
                   DType::kInt64, t.dtype());
}

Wires spell_pad(const Target& t) {
  Attrs attrs;
  if (t.node.op == "MirrorPad") {
    if (t.node.attr<std::string>("mode") != "REFLECT") unspellable("symmetric padding");
    attrs.emplace("mode", "reflect");
  }
  const Name value = t.node.inputs.size() > 2 ? t[2] : "";
  const std::optional<Integers> amounts = t.known(1);
  if (!amounts)
    return t.add(
        "Pad",
        {t[0], t.add("Reshape", {t.add("Transpose", {t.as_int64(1)}), t.integers({-1})}), value},
        attrs);
  Integers pads(amounts->size());
  const std::int64_t rank = std::ssize(pads) / 2;
  for (std::int64_t i = 0; i < 2 * rank; ++i)
    pads.at(i % 2 * rank + axis_in(t.layout(), i / 2)) = (*amounts)[i];
  return Wire(t.add("Pad", {t.in_layout(0, t.layout()), t.integers(pads), value}, attrs),
              t.layout());
}

Wires spell_range(const Target& t) {
  Names bounds = t.inputs();
  for (int i = 0; i < 3; ++i) {
    if (!t.shape(i).is_scalar()) bounds[i] = t.add("Squeeze", {bounds[i]});
  }
  return t.add("Range", bounds);
}

Wires spell_random(const Target& t) {
  const DType dtype = t.node.outputs[0].dtype;
  Attrs attrs;
  const auto seed = t.node.attr<std::int64_t>("seed");
  if (seed != 0 || t.node.attr<std::int64_t>("seed2") != 0)
    attrs.emplace("seed", static_cast<float>(seed % 1'000'003));
  return t.add(t.node.op == "RandomUniform" ? "RandomUniformLike" : "RandomNormalLike",
               {filled_with(t, t.as_vector(0), Tensor::zeros(dtype, {}))}, attrs);
}

}  // namespace

void add_shape_spellings(Spellings& table) {
  table["Const"] = spell_constant;
  for (const char* ours :
       {"Identity", "IdentityN", "StopGradient", "PreventGradient", "Snapshot", "EnsureShape",
        "CheckNumerics", "PlaceholderWithDefault", "NoOp", "_Retval", "_Target"})
    table[ours] = [](const Target& t) { return t.wires(); };
  table["Shape"] = table["ShapeN"] = [](const Target& t) {
    Wires wires;
    for (int i = 0; i < std::ssize(t.node.inputs); ++i)
      wires.emplace_back(t.cast_to(sizes_of_input(t, i), DType::kInt64, t.node.outputs[0].dtype));
    return wires;
  };
  table["Size"] = table["Rank"] = [](const Target& t) {
    const Name x = t.in_layout(0, t.layout());
    return t.cast_to(t.add("Size", {t.node.op == "Size" ? x : t.add("Shape", {x})}), DType::kInt64,
                     t.node.outputs[0].dtype);
  };
  table["Fill"] = [](const Target& t) {
    const Tensor& value = t.wire(1).constant;
    return value.has_value() ? filled_with(t, t.as_vector(0), value)
                             : t.add("Expand", {t[1], t.as_vector(0)});
  };
  table["ZerosLike"] = table["OnesLike"] = [](const Target& t) {
    const Tensor value = t.node.op == "ZerosLike" ? Tensor::zeros(t.dtype(), {})
                                                  : cast(Tensor::scalar(1), t.dtype());
    return filled_with(t, sizes_of_input(t, 0), value);
  };
  table["Range"] = spell_range;
  table["RandomUniform"] = table["RandomStandardNormal"] = spell_random;
  table["Transpose"] = spell_transpose;
  table["Reshape"] = spell_reshape;
  table["ExpandDims"] = spell_expand_dims;
  table["Squeeze"] = spell_squeeze;
  table["ConcatV2"] = spell_concat;
  table["Pack"] = spell_pack;
  table["BroadcastTo"] = spell_broadcast;
  table["BroadcastArgs"] = spell_broadcast_sizes;
  table["Tile"] = [](const Target& t) { return t.add("Tile", {t[0], t.as_vector(1)}); };
  table["Pad"] = table["PadV2"] = table["MirrorPad"] = spell_pad;
}

}  // namespace headrace::onnx::exporting
