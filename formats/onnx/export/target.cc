#include "formats/onnx/export/target.h"

#include "formats/onnx/export/draft.h"

namespace headrace::onnx::exporting {

int Target::rank(int input) const {
  if (!shape(input).has_rank())
    unspellable("an input of unknown rank; pin the inputs' shapes, as with --shape");
  return shape(input).rank();
}

Wires Target::wires(int first) const {
  Wires all;
  for (int i = first; i < std::ssize(node.inputs); ++i) all.push_back(wire(i));
  return all;
}

Name Target::plain(const Wire& wire) const { return frame.sheet().in_layout(node, wire, {}); }

Names Target::inputs() const {
  Names names;
  for (int i = 0; i < std::ssize(node.inputs); ++i) names.push_back((*this)[i]);
  return names;
}

Name Target::in_layout(int input, const Dims& layout) const {
  Wire given = wire(input);
  if (layout.empty() || shape(input).is_scalar()) return plain(given);
  const int missing = shape(input).has_rank() ? layout.size() - rank(input) : 0;
  if (missing < 0 ||
      (missing == 0 && !given.layout.empty() && given.layout.size() != layout.size()))
    reject("input {} must have rank {}", input, layout.size());
  if (missing > 0 && given.constant.has_value() && given.layout.empty()) {
    Shape padded = given.constant.shape();
    for (int axis = 0; axis < missing; ++axis) padded.insert(0, 1);
    given.constant = given.constant.reshaped(padded);
  } else if (missing > 0) {
    const Dims axes = identity_permutation(missing);
    given = add("Unsqueeze", {plain(given), integers({axes.begin(), axes.end()})});
  }
  return frame.sheet().in_layout(node, given, layout);
}

Dims Target::shared_layout(int count) const {
  const auto is_cheap = [&](int input) {
    const auto is_long = [](std::int64_t size) { return size != 1; };
    return shape(input).has_rank() &&
           (wire(input).constant.has_value() || std::ranges::count_if(shape(input), is_long) <= 2);
  };
  Dims shared;
  for (int i = 0; i < count && shared.empty(); ++i) {
    if (!wire(i).constant.has_value() && layout(i).size() == node.outputs[0].shape.rank())
      shared = layout(i);
  }
  for (int i = 0; i < count; ++i) {
    const bool is_matrix =
        shape(i).rank() == 2 && shared.size() == 2 && !wire(i).constant.has_value();
    if (layout(i) != shared && (!is_cheap(i) || is_matrix)) return {};
  }
  return shared;
}

std::optional<Integers> Target::known(int input) const {
  const Wire& given = wire(input);
  if (!given.constant.has_value() || !given.layout.empty()) return std::nullopt;
  const Tensor wide = cast(given.constant, DType::kInt64);
  return Integers(wide.values<std::int64_t>().begin(), wide.values<std::int64_t>().end());
}

Integers Target::fixed(int input) const {
  std::optional<Integers> numbers = known(input);
  if (!numbers) unspellable(fmt::format("an input {} that is not constant", input));
  return *std::move(numbers);
}

std::optional<double> Target::number(int input) const {
  const Tensor& tensor = wire(input).constant;
  if (!tensor.has_value() || tensor.rank() > 0 || !is_plain(tensor.dtype())) return std::nullopt;
  return cast(tensor, DType::kFloat64).item<double>();
}

Name Target::as_int64(int input) const {
  Wire given = wire(input);
  if (!given.constant.has_value()) return cast_to(plain(given), dtype(input), DType::kInt64);
  given.constant = cast(given.constant, DType::kInt64);
  return plain(given);
}

Name Target::as_vector(int input) const {
  if (const std::optional<Integers> numbers = known(input)) return integers(*numbers);
  return shape(input).rank() == 1 ? as_int64(input)
                                  : add("Reshape", {as_int64(input), integers({-1})});
}

Name Target::add(const std::string& op, const Names& inputs, const Attrs& attrs) const {
  return frame.sheet().add(node, op, inputs, attrs).output(0);
}

Names Target::add_with_outputs(int count, const std::string& op, const Names& inputs,
                               const Attrs& attrs) const {
  const proto::Node& added = frame.sheet().add(node, op, inputs, attrs, count);
  return {added.output().begin(), added.output().end()};
}

Name Target::constant(const Tensor& tensor) const { return plain(Wire(tensor)); }

Attrs Target::attrs_named(std::initializer_list<const char*> names) const {
  Attrs attrs;
  for (const char* name : names) {
    if (const auto found = node.attrs.find(name); found != node.attrs.end()) attrs.insert(*found);
  }
  return attrs;
}

std::int64_t Target::opset() const { return frame.sheet().draft().opset(); }
void Target::need_opset(std::int64_t opset) const { frame.sheet().draft().need_opset(opset); }

bool Target::may_use_opset(std::int64_t opset) const {
  if (frame.sheet().draft().module().interface.onnx_opset < opset) return false;
  need_opset(opset);
  return true;
}

Dims layout_without(const Dims& layout, const Integers& axes) {
  if (layout.empty()) return {};
  std::set<std::int64_t> gone;
  for (const std::int64_t axis : axes) gone.insert(axis_in(layout, axis));
  Dims left;
  for (const std::int64_t place : layout) {
    if (!gone.contains(place))
      left.push_back(place - std::distance(gone.begin(), gone.lower_bound(place)));
  }
  return std::ranges::is_sorted(left) ? Dims() : left;
}

}  // namespace headrace::onnx::exporting
