#include "formats/onnx/export/spellings.h"

namespace headrace::onnx::exporting {
namespace {

constexpr std::int64_t kLastIndex = std::numeric_limits<std::int64_t>::max();

/// One number of a slice: known, or a vector of one int64.
using Index = std::variant<std::int64_t, Name>;

Index index_at(const Target& t, int input, int position) {
  if (const std::optional<Integers> all = t.known(input)) return all->at(position);
  if (const Target pack = t.before(input); pack.node.op == "Pack") {
    const std::optional<Integers> own = pack.known(position);
    return own ? Index(own->at(0)) : Index(pack.as_vector(position));
  }
  return t.add("Gather", {t.as_vector(input), t.integers({position})});
}

Name index_vector(const Target& t, const std::vector<Index>& indices) {
  Integers numbers;
  Names parts;
  for (const Index& index : indices) {
    const auto* const number = std::get_if<std::int64_t>(&index);
    if (number) numbers.push_back(*number);
    parts.push_back(number ? t.integers({*number}) : std::get<Name>(index));
  }
  if (numbers.size() == indices.size()) return t.integers(numbers);
  return parts.size() == 1 ? parts[0] : t.add("Concat", parts, {{"axis", 0}});
}

/// A StridedSlice as a Slice, a Gather for each axis that it takes away, and an Unsqueeze.
class StridedSliceParts {
 public:
  explicit StridedSliceParts(const Target& t) : t_(t) {
    const std::int64_t count = t.shape(1).num_elements();
    if (count < 0 || count > kMaxRank) unspellable("indices of unknown length");
    // After an ellipsis, axes are counted from the back.
    for (int i = 0, axis = 0, result_axis = 0; i < count; ++i) {
      if (has("ellipsis_mask", i)) {
        axis = result_axis = 0;
        for (int later = i + 1; later < count; ++later) {
          axis -= int{!has("new_axis_mask", later)};
          result_axis -= int{has("new_axis_mask", later) || !has("shrink_axis_mask", later)};
        }
      } else if (has("new_axis_mask", i)) {
        new_axes_.push_back(result_axis++);
      } else if (has("shrink_axis_mask", i)) {
        taken_.emplace_back(axis++, index_at(t, 1, i));
      } else {
        add_range(i, axis++);
        ++result_axis;
      }
    }
  }

  Wires write() {
    Dims layout = t_.layout();
    Name x = t_.in_layout(0, layout);
    for (std::int64_t& axis : axes_) axis = axis_in(layout, axis);
    if (!axes_.empty())
      x = t_.add("Slice", {x, index_vector(t_, begins_), index_vector(t_, ends_),
                           t_.integers(axes_), index_vector(t_, steps_)});
    // From the middle outwards, so that each axis keeps its number.
    std::ranges::sort(taken_, std::greater(),
                      [](const auto& entry) { return std::abs(entry.first); });
    for (const auto& [axis, index] : taken_) {
      const auto* const number = std::get_if<std::int64_t>(&index);
      const Name place = number ? t_.constant(Tensor::scalar(*number))
                                : t_.add("Squeeze", {std::get<Name>(index)});
      x = t_.add("Gather", {x, place}, {{"axis", axis_in(layout, axis)}});
      layout = layout_without(layout, {axis});
    }
    if (new_axes_.empty()) return Wire(x, layout);
    return t_.add("Unsqueeze", {t_.plain({x, layout}), t_.integers(new_axes_)});
  }

 private:
  bool has(const char* mask, int bit) const {
    return (t_.node.attr<std::int64_t>(mask) >> bit & 1) != 0;
  }

  void add_range(int i, int axis) {
    const Index step = index_at(t_, 3, i);
    const bool is_from_first = has("begin_mask", i);
    const bool is_to_last = has("end_mask", i);
    if (is_from_first && is_to_last && step == Index(1)) return;
    const auto* const fixed_step = std::get_if<std::int64_t>(&step);
    if ((is_from_first || is_to_last) && !fixed_step)
      unspellable("an open end with a step that is not constant");
    const bool is_backwards = fixed_step && *fixed_step < 0;
    axes_.push_back(axis);
    steps_.push_back(step);
    begins_.push_back(is_from_first ? Index(is_backwards ? -1 : 0) : index_at(t_, 1, i));
    ends_.push_back(is_to_last ? Index(is_backwards ? -kLastIndex : kLastIndex)
                               : index_at(t_, 2, i));
  }

  const Target& t_;
  Integers axes_;
  std::vector<Index> begins_;
  std::vector<Index> ends_;
  std::vector<Index> steps_;
  std::vector<std::pair<int, Index>> taken_;
  Integers new_axes_;
};

/// A size of -1 is the rest.
Wires spell_block(const Target& t) {
  const Name begin = t.as_vector(1);
  const Name size = t.as_vector(2);
  const Name is_rest = t.add("Less", {size, t.scalar(DType::kInt64, 0)});
  return t.add("Slice", {t[0], begin,
                         t.add("Where", {is_rest, t.constant(Tensor::scalar(kLastIndex)),
                                         t.add("Add", {begin, size})})});
}

Wires split_along(const Target& t, int input, std::int64_t axis, const Name& sizes) {
  const Dims& layout = t.layout(input);
  const int count = static_cast<int>(t.node.outputs.size());
  Attrs attrs = {{"axis", axis_in(layout, axis)}};
  if (sizes.empty()) attrs.emplace("num_outputs", count);
  Wires parts;
  for (const Name& part :
       t.add_with_outputs(count, "Split", {t.in_layout(input, layout), sizes}, attrs))
    parts.emplace_back(part, layout);
  return parts;
}

/// A size of -1 is the rest here too.
Wires spell_uneven_split(const Target& t) {
  const std::int64_t axis = t.fixed(2).at(0);
  const std::optional<Integers> known = t.known(1);
  const Name sizes = t.as_vector(1);
  if (known && std::ranges::count(*known, -1) == 0) return split_along(t, 0, axis, sizes);
  const Name length = t.add("Gather", {t.add("Shape", {t.in_layout(0, t.layout())}),
                                       t.integers({axis_in(t.layout(), axis)})});
  const Name rest =
      t.add("Sub", {length, t.add("Add", {t.add("ReduceSum", {sizes}), t.integers({1})})});
  return split_along(t, 0, axis,
                     t.add("Where", {t.add("Less", {sizes, t.integers({0})}), rest, sizes}));
}

Wires spell_unpack(const Target& t) {
  const std::int64_t axis = t.node.attr<std::int64_t>("axis");
  Wires parts = split_along(t, 0, axis, "");
  for (Wire& part : parts)
    part = {t.add("Squeeze", {part.name, t.integers({axis_in(part.layout, axis)})}),
            layout_without(part.layout, {axis})};
  return parts;
}

Wires spell_reverse(const Target& t) {
  const Integers axes = t.fixed(1);
  const auto each = [&](std::int64_t number) { return t.integers(Integers(axes.size(), number)); };
  return axes.empty()
             ? t[0]
             : t.add("Slice", {t[0], each(-1), each(-kLastIndex), t.integers(axes), each(-1)});
}

/// ONNX takes only the first two axes for the batch and the time.
Wires spell_reverse_sequence(const Target& t) {
  const int rank = t.rank();
  const int batch = normalize_axis(t.node.attr<std::int64_t>("batch_dim"), rank);
  const int time = normalize_axis(t.node.attr<std::int64_t>("seq_dim"), rank);
  if (batch == time) reject("the batch and the sequence have one axis");
  Dims order = {std::min(batch, time), std::max(batch, time)};
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != batch && axis != time) order.push_back(axis);
  }
  const Dims layout = inverse_of(order);
  return Wire(t.add("ReverseSequence", {t.in_layout(0, layout), t.as_vector(1)},
                    {{"batch_axis", layout[batch]}, {"time_axis", layout[time]}}),
              layout);
}

}  // namespace

void add_slice_spellings(Spellings& table) {
  table["StridedSlice"] = [](const Target& t) { return StridedSliceParts(t).write(); };
  table["Slice"] = spell_block;
  table["Split"] = [](const Target& t) { return split_along(t, 1, t.fixed(0).at(0), ""); };
  table["SplitV"] = spell_uneven_split;
  table["Unpack"] = spell_unpack;
  table["ReverseV2"] = spell_reverse;
  table["ReverseSequence"] = spell_reverse_sequence;
}

}  // namespace headrace::onnx::exporting
