#include "formats/onnx/dtypes.h"
#include "formats/onnx/import/loops.h"
#include "formats/onnx/import/lowerings.h"
#include "formats/onnx/import/subgraphs.h"

// A sequence is a TensorList. Where its items are values of the graph, they are used directly.
namespace headrace::onnx::importing {
namespace {

Kind sequence_kind(const Canvas& canvas, const Expr& list) {
  Kind kind = canvas.kind_of(list);
  if (kind.item_dtype == DType::kUnknown)
    reject("an input must be a sequence, but is {}", to_string(kind.type));
  return kind;
}

Size length_of(const Canvas& canvas, const Expr& list) {
  const Exprs* const items = canvas.items_of(list);
  return items ? Size(std::ssize(*items)) : Size(op("TensorListLength", {list}));
}

Expr position_in(const Canvas& canvas, const Expr& list, const Expr& given) {
  return from_the_front(cast_to(as_scalar(given), DType::kInt64),
                        length_of(canvas, list).on(list.builder()));
}

Expr item_at(const Canvas& canvas, const Expr& list, const Expr& position) {
  const Exprs* const items = canvas.items_of(list);
  const std::optional<std::int64_t> fixed = Size(position).known();
  if (items && fixed && *fixed >= 0 && *fixed < std::ssize(*items)) return (*items)[*fixed];
  const Kind kind = sequence_kind(canvas, list);
  return op(
      "TensorListGetItem",
      {list, cast_to(position, DType::kInt32), item_shape_input(list.builder(), kind.item_shape)},
      {{"element_dtype", kind.item_dtype}});
}

Expr list_of(Canvas& canvas, DType dtype, const Exprs& items) {
  Expr list = empty_list(canvas, dtype);
  for (const Expr& item : items) list = appended(canvas, list, item);
  canvas.note_items(list, items);
  return list;
}

/// `list` with `item(inner, i, fixed)` added for each i below `count`.
template <class Item>
Expr extended(Canvas& canvas, const Expr& list, const Size& count, const Exprs& fixed,
              const Item& item) {
  const Loop loop{count.on(canvas.builder()), std::nullopt, {list}, fixed};
  return repeat(canvas, loop, [&](Canvas& inner, const Exprs& arguments) {
    return Exprs{arguments[1], appended(inner, arguments[2],
                                        item(inner, arguments[0],
                                             Exprs(arguments.begin() + 3, arguments.end())))};
  })[0];
}

/// `list` with the items of `source` from `begin` up to `end` added.
Expr with_items_of(Canvas& canvas, const Expr& list, const Expr& source, const Size& begin,
                   const Size& end) {
  return extended(canvas, list, end - begin, {source, begin.on(canvas.builder())},
                  [](Canvas& inner, const Expr& i, const Exprs& fixed) {
                    return item_at(inner, fixed[0], i + fixed[1]);
                  });
}

Outputs lower_insert(Source& node) {
  Canvas& canvas = node.canvas();
  const Expr list = node[0];
  const DType dtype = sequence_kind(canvas, list).item_dtype;
  const std::optional<Expr> given = node.optional(2);
  if (!given) return appended(canvas, list, node[1]);
  const Size place(position_in(canvas, list, *given));
  const Expr head = with_items_of(canvas, empty_list(canvas, dtype), list, 0, place);
  return with_items_of(canvas, appended(canvas, head, node[1]), list, place,
                       length_of(canvas, list));
}

Outputs lower_erase(Source& node) {
  Canvas& canvas = node.canvas();
  const Expr list = node[0];
  const Size length = length_of(canvas, list);
  const std::optional<Expr> given = node.optional(1);
  const Size place = given ? Size(position_in(canvas, list, *given)) : length - 1;
  const Expr head = with_items_of(
      canvas, empty_list(canvas, sequence_kind(canvas, list).item_dtype), list, 0, place);
  return with_items_of(canvas, head, list, place + 1, length);
}

Outputs lower_split_to_sequence(Source& node) {
  Canvas& canvas = node.canvas();
  Builder& builder = node.builder();
  const Expr x = node[0];
  const std::int64_t axis = node.integer("axis", 0);
  const std::optional<Expr> split = node.optional(1);
  const bool drops_axis = !node.flag("keepdims", true) && !split;
  const bool lists_sizes = split && rank_of(*split) > 0;
  const Size step = split && !lists_sizes ? Size(*split) : 1;
  const Size count = lists_sizes ? size_along(*split, 0) : (size_along(x, axis) + step - 1) / step;
  const auto part = [&](const Expr& whole, const Size& begin, const Size& size) {
    const Expr slice = slice_along(whole, axis, begin, begin + size);
    return drops_axis ? squeeze(slice, {axis}) : slice;
  };
  constexpr std::int64_t kMostSpelledOut = 128;
  if (const auto known = count.known(); known && *known <= kMostSpelledOut) {
    Exprs items;
    Size begin = 0;
    for (const Size& size :
         lists_sizes ? entries_of(*split) : Sizes(std::max<std::int64_t>(*known, 0), step)) {
      items.push_back(part(x, begin, size));
      begin = begin + size;
    }
    return list_of(canvas, x.dtype(), items);
  }
  const Expr sizes =
      lists_sizes ? cast_to(*split, DType::kInt64) : filled({count}, step.on(builder));
  const Expr begins = op("Cumsum", {sizes, Size(0).on(builder)}, {{"exclusive", true}});
  return extended(canvas, empty_list(canvas, x.dtype()), count, {x, begins, sizes},
                  [&](Canvas& /*inner*/, const Expr& i, const Exprs& fixed) {
                    return part(fixed[0], Size(gather(fixed[1], i, 0)),
                                Size(gather(fixed[2], i, 0)));
                  });
}

Outputs lower_concat_from_sequence(Source& node) {
  Canvas& canvas = node.canvas();
  Expr list = node[0];
  const std::int64_t axis = node.integer("axis");
  const bool adds_axis = node.flag("new_axis");
  if (const Exprs* items = canvas.items_of(list))
    return adds_axis ? op("Pack", *items, {{"axis", axis}}) : concat(*items, axis);
  const Kind kind = sequence_kind(canvas, list);
  const Attrs attrs = {{"element_dtype", kind.item_dtype}};
  if (adds_axis)
    return move_axis(
        op("TensorListStack", {list, item_shape_input(node.builder(), kind.item_shape)}, attrs), 0,
        axis);
  if (axis != 0) {
    list = extended(canvas, empty_list(canvas, kind.item_dtype), length_of(canvas, list), {list},
                    [&](Canvas& inner, const Expr& i, const Exprs& fixed) {
                      return move_axis(item_at(inner, fixed[0], i), axis, 0);
                    });
  }
  Shape shape = canvas.kind_of(list).item_shape.value_or(Shape::unknown());
  if (shape.rank() > 0) shape[0] = kUnknownDim;
  return move_axis(op("EnsureShape", {op("TensorListConcat", {list}, attrs)}, {{"shape", shape}}),
                   0, axis);
}

Outputs lower_sequence_map(Source& node) {
  Canvas& canvas = node.canvas();
  const proto::Graph& body = node.graph("body");
  const Subgraphs subgraphs(node.scope(), {&body});
  Loop loop{length_of(canvas, node[0]).on(node.builder()), std::nullopt, {}, node.inputs()};
  loop.fixed.insert(loop.fixed.end(), subgraphs.captures().begin(), subgraphs.captures().end());
  for (const proto::ValueInfo& output : body.output())
    loop.carried.push_back(
        empty_list(canvas, supported_dtype(output.type().tensor_type().elem_type())));
  return repeat(canvas, loop, [&](Canvas& inner, const Exprs& arguments) {
    Exprs results(arguments.begin() + 1, arguments.begin() + 2 + body.output_size());
    Exprs own(arguments.begin() + 2 + body.output_size(), arguments.end());
    for (Expr& input : std::span(own).first(node.input_count())) {
      if (input.dtype() == DType::kVariant) input = item_at(inner, input, arguments[0]);
    }
    for (auto list = results.begin() + 1; const Expr& item : subgraphs.draw(body, inner, own)) {
      *list = appended(inner, *list, item);
      ++list;
    }
    return results;
  });
}

}  // namespace

void add_sequence_lowerings(Lowerings& table) {
  table.add("SequenceEmpty", [](Source& node) {
    return empty_list(node.canvas(), node.dtype("dtype", DType::kFloat32));
  });
  table.add("SequenceConstruct",
            [](Source& node) { return list_of(node.canvas(), node[0].dtype(), node.inputs()); });
  table.add("SequenceLength",
            [](Source& node) { return length_of(node.canvas(), node[0]).on(node.builder()); });
  table.add("SequenceAt", [](Source& node) {
    return item_at(node.canvas(), node[0], position_in(node.canvas(), node[0], node[1]));
  });
  table.add("SequenceInsert", lower_insert);
  table.add("SequenceErase", lower_erase);
  table.add("SplitToSequence", lower_split_to_sequence);
  table.add("ConcatFromSequence", lower_concat_from_sequence);
  table.add("SequenceMap", lower_sequence_map);
  // An optional that has a value is that value. We have no empty ones.
  table.add("Optional", [](Source& node) {
    node.ignore("type");
    if (!node.optional(0)) unsupported("no input");
    return node[0];
  });
  table.add("OptionalGetElement", [](Source& node) { return node[0]; });
  table.add("OptionalHasElement",
            [](Source& node) { return node.builder().constant(node.optional(0).has_value()); });
}

}  // namespace headrace::onnx::importing
