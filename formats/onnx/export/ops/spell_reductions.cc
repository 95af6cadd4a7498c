#include "formats/onnx/export/spellings.h"

namespace headrace::onnx::exporting {
namespace {

/// `apply(x, axes, attrs)` reduces a tensor in whatever layout it has.
template <class Apply>
Wires over_axes(const Target& t, const Apply& apply) {
  const bool keeps_dims = t.node.attr<bool>("keep_dims");
  const std::optional<Integers> axes = t.known(1);
  if (!axes)
    return apply(t[0], t.as_vector(1), {{"keepdims", keeps_dims}, {"noop_with_empty_axes", true}});
  if (axes->empty()) return t.wire(0);
  const Dims& layout = t.layout();
  Integers places;
  for (const std::int64_t axis : *axes) places.push_back(axis_in(layout, axis));
  const Name result = apply(t.in_layout(0, layout), t.integers(places), {{"keepdims", keeps_dims}});
  return Wire(result, keeps_dims ? layout : layout_without(layout, *axes));
}

Spelling reduction_named(const char* theirs) {
  return [theirs](const Target& t) {
    return over_axes(t, [&](const Name& x, const Name& axes, const Attrs& attrs) {
      return t.add(theirs, {x, axes}, attrs);
    });
  };
}

/// By counting what is true, or what is false.
Wires spell_logical_reduction(const Target& t) {
  return over_axes(t, [&](const Name& x, const Name& axes, const Attrs& attrs) {
    const bool is_any = t.node.op == "Any";
    const Name count = t.add(
        "ReduceSum", {t.cast_to(is_any ? x : t.add("Not", {x}), DType::kBool, DType::kInt64), axes},
        attrs);
    return t.add(is_any ? "Greater" : "Equal", {count, t.scalar(DType::kInt64, 0)});
  });
}

Wires spell_arg_extreme(const Target& t) {
  const Integers axis = t.fixed(1);
  const Name index = t.add(t.node.op, {t.in_layout(0, t.layout())},
                           {{"axis", axis_in(t.layout(), axis.at(0))}, {"keepdims", false}});
  return Wire(t.cast_to(index, DType::kInt64, t.node.outputs[0].dtype),
              layout_without(t.layout(), axis));
}

Wires spell_softmax(const Target& t) {
  return Wire(t.add(t.node.op, {t.in_layout(0, t.layout())}, {{"axis", axis_in(t.layout(), -1)}}),
              t.layout());
}

Wires spell_top_k(const Target& t) {
  const Name count =
      t.node.inputs.size() > 1 ? t.as_vector(1) : t.integers({t.node.attr<std::int64_t>("k")});
  const Names top = t.add_with_outputs(2, "TopK", {t.in_layout(0, t.layout()), count},
                                       {{"axis", axis_in(t.layout(), -1)}});
  return {Wire(top[0], t.layout()),
          Wire(t.cast_to(top[1], DType::kInt64, t.node.outputs[1].dtype), t.layout())};
}

Wires spell_unique(const Target& t) {
  const Names found = t.add_with_outputs(4, "Unique", {t[0]}, {{"sorted", false}});
  const DType index = t.node.outputs[1].dtype;
  return {Wire(found[0]), Wire(t.cast_to(found[2], DType::kInt64, index)),
          Wire(t.cast_to(found[3], DType::kInt64, index))};
}

}  // namespace

void add_reduction_spellings(Spellings& table) {
  for (const auto& [ours, theirs] : {std::pair{"Sum", "ReduceSum"},
                                     {"Mean", "ReduceMean"},
                                     {"Prod", "ReduceProd"},
                                     {"Max", "ReduceMax"},
                                     {"Min", "ReduceMin"},
                                     {"EuclideanNorm", "ReduceL2"}})
    table[ours] = reduction_named(theirs);
  table["All"] = table["Any"] = spell_logical_reduction;
  table["ArgMax"] = table["ArgMin"] = spell_arg_extreme;
  table["Softmax"] = table["LogSoftmax"] = spell_softmax;
  table["Cumsum"] = table["Cumprod"] = [](const Target& t) {
    if (t.node.op == "Cumprod") t.need_opset(26);
    return t.add(t.node.op == "Cumsum" ? "CumSum" : "CumProd", t.inputs(),
                 t.attrs_named({"exclusive", "reverse"}));
  };
  table["CumulativeLogsumexp"] = [](const Target& t) {
    if (t.node.attr<bool>("exclusive") || t.node.attr<bool>("reverse")) unspellable("its options");
    t.need_opset(29);
    return t.add("LogCumSumExp", {t[0]}, {{"axis", t.fixed(1).at(0)}});
  };
  table["TopK"] = table["TopKV2"] = spell_top_k;
  table["Unique"] = table["UniqueWithCounts"] = spell_unique;
}

}  // namespace headrace::onnx::exporting
