#include "core/elements.h"
#include "formats/onnx/export/spellings.h"

namespace headrace::onnx::exporting {
namespace {

/// Whether `count` is the size of this axis of `x`, as import computes it.
bool is_size_of_axis(const Value& count, const Value& x, std::int64_t axis) {
  if (!x.shape().has_rank()) return false;
  axis = normalize_axis(axis, x.shape().rank());
  if (count.constant())
    return to_dims(*count.constant()) == Dims{x.shape()[axis]} && x.shape()[axis] >= 0;
  const Node& pick = count.node->op == "Cast" ? *count.node->inputs[0].node : *count.node;
  if (pick.op != "GatherV2" || constant_dims(pick, 1) != Dims{axis}) return false;
  return pick.inputs[0].node->op == "Shape" && pick.inputs[0].node->inputs[0] == x;
}

/// Without the step that import adds for negative indices, which ONNX takes as they are.
Name indices_along(const Target& t, std::int64_t axis) {
  const Target choice = t.before(1);
  if (choice.node.op == "SelectV2") {
    const Node& test = *choice.node.inputs[0].node;
    const Node& sum = *choice.node.inputs[1].node;
    const Value& given = choice.node.inputs[2];
    if (test.op == "Less" && sum.op == "AddV2" && test.inputs[0] == given &&
        sum.inputs[0] == given && choice.before(0).number(1) == 0 &&
        sum.inputs[1].shape().is_scalar() && is_size_of_axis(sum.inputs[1], t.node.inputs[0], axis))
      return choice[2];
  }
  return t.dtype(1) == DType::kInt32 ? t[1] : t.as_int64(1);
}

Wires spell_gather(const Target& t) {
  const bool has_axis = t.node.op == "GatherV2";
  const std::int64_t axis = has_axis ? t.fixed(2).at(0) : 0;
  if (const std::int64_t batch_dims = has_axis ? t.node.attr<std::int64_t>("batch_dims") : 0;
      batch_dims != 0) {
    if (batch_dims != normalize_axis(axis, t.rank()))
      unspellable("axes between the batch and the one that is gathered from");
    return t.add("GatherND", {t[0], t.add("Unsqueeze", {t.as_int64(1), t.integers({-1})})},
                 {{"batch_dims", batch_dims}});
  }
  const Dims layout = t.shape(1).has_rank() && t.rank(1) <= 1 ? t.layout() : Dims();
  const Name result = t.add("Gather", {t.in_layout(0, layout), indices_along(t, axis)},
                            {{"axis", axis_in(layout, axis)}});
  return Wire(result, t.shape(1).is_scalar() ? layout_without(layout, {axis}) : layout);
}

/// By comparing, since ONNX's op takes few dtypes and counts negative indices from the end.
Wires spell_one_hot(const Target& t) {
  const std::int64_t axis = t.node.attr<std::int64_t>("axis");
  Name classes =
      t.add("Range", {t.scalar(DType::kInt64, 0), t.as_int64(1), t.scalar(DType::kInt64, 1)});
  if (axis >= 0 && !t.shape().has_rank()) {
    const Name later = t.add("Shape", {t.add("Shape", {t[0]}, {{"start", axis}})});
    const Name ones = t.add("ConstantOfShape", {later}, {{"value", Tensor::of(Integers{1})}});
    classes = t.add("Reshape", {classes, t.add("Concat", {t.integers({-1}), ones}, {{"axis", 0}})});
  } else if (axis != -1) {
    Integers sizes(t.rank() + 1 - normalize_axis(axis, t.rank() + 1), 1);
    sizes[0] = -1;
    classes = t.add("Reshape", {classes, t.integers(sizes)});
  }
  const Name is_on =
      t.add("Equal", {t.add("Unsqueeze", {t.as_int64(0), t.integers({axis})}), classes});
  const Name both = t.add(
      "Concat",
      {t.add("Unsqueeze", {t[3], t.integers({0})}), t.add("Unsqueeze", {t[2], t.integers({0})})},
      {{"axis", 0}});
  return t.add("Gather", {both, t.cast_to(is_on, DType::kBool, DType::kInt32)});
}

Wires spell_where(const Target& t) {
  if (t.shape().is_scalar()) unspellable("a scalar");
  return Wire(t.add("NonZero", {t.cast_to(t[0], t.dtype(), DType::kBool)}), {1, 0});
}

Wires spell_band(const Target& t) {
  Name band = t[0];
  for (const int input : {1, 2}) {
    const std::int64_t width = t.fixed(input).at(0);
    if (width >= 0)
      band = t.add("Trilu", {band, t.constant(Tensor::scalar(input == 1 ? -width : width))},
                   {{"upper", input == 1}});
  }
  return band;
}

}  // namespace

void add_indexing_spellings(Spellings& table) {
  table["Gather"] = table["GatherV2"] = spell_gather;
  table["GatherNd"] = [](const Target& t) { return t.add("GatherND", {t[0], t.as_int64(1)}); };
  table["_GatherElements"] = [](const Target& t) {
    return t.add("GatherElements", t.inputs(), t.attrs_named({"axis"}));
  };
  table["_ScatterElements"] = [](const Target& t) {
    return t.add("ScatterElements", t.inputs(), t.attrs_named({"axis", "reduction"}));
  };
  for (const auto& [ours, reduction] : {std::pair{"TensorScatterUpdate", "none"},
                                        {"TensorScatterAdd", "add"},
                                        {"TensorScatterMax", "max"},
                                        {"TensorScatterMin", "min"}}) {
    table[ours] = [attrs = Attrs{{"reduction", reduction}}](const Target& t) {
      return t.add("ScatterND", {t[0], t.as_int64(1), t[2]}, attrs);
    };
  }
  table["OneHot"] = spell_one_hot;
  table["Where"] = spell_where;
  table["MatrixBandPart"] = spell_band;
}

}  // namespace headrace::onnx::exporting
