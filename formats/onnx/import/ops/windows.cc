#include "formats/onnx/import/ops/windows.h"

namespace headrace::onnx::importing {

Windows::Windows(Source& node, Sizes own_taps)
    : taps(std::move(own_taps)), has_added_row_(taps.size() == 1) {
  if (taps.empty()) reject("its window has no axes");
  if (has_added_row_) taps.insert(taps.begin(), 1);
  strides = per_axis(node.integers("strides"), 1, "strides");
  dilations = per_axis(node.integers("dilations"), 1, "dilations");
  if (std::ranges::min(strides) < 1 || std::ranges::min(dilations) < 1)
    reject("strides and dilations must be positive");
  auto_pad = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  Integers pads = node.integers("pads");
  if (std::ranges::any_of(pads, [](std::int64_t amount) { return amount < 0; }))
    reject("pads cannot be negative");
  if (auto_pad == "VALID") pads.clear();
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  const Integers before = per_axis({pads.begin(), middle}, 0, "each half of pads");
  const Integers after = per_axis({middle, pads.end()}, 0, "each half of pads");
  stated = {{before.begin(), before.end()}, {after.begin(), after.end()}};
}

Integers Windows::per_axis(const Integers& given, std::int64_t filler,
                           std::string_view name) const {
  const int own_axes = axes() - int{has_added_row_};
  if (!given.empty() && std::ssize(given) != own_axes)
    reject("{} must have {} numbers, not {}", name, own_axes, given.size());
  Integers numbers(axes() - given.size(), filler);
  numbers.insert(numbers.end(), given.begin(), given.end());
  return numbers;
}

Expr Windows::image_of(const Expr& x) const {
  const Expr image = transpose(x, to_channels_last(axes() + 2 - int{has_added_row_}));
  return has_added_row_ ? unsqueeze(image, 1) : image;
}

Expr Windows::result_from(const Expr& image) const {
  return channels_first(has_added_row_ ? squeeze(image, {1}) : image);
}

bool Windows::is_dilated() const { return std::ranges::max(dilations) > 1; }

bool Windows::Padding::is_none() const {
  return std::ranges::all_of(before + after, [](const Size& amount) { return amount.is(0); });
}

Expr Windows::Padding::around(const Expr& image, const Expr& value) const {
  return pad(image, Sizes{0} + before + Sizes{0}, Sizes{0} + after + Sizes{0}, value);
}

Windows::Padding Windows::padding_for(const Expr& image) const {
  if (!pads_to_same_size()) return stated;
  Padding padding;
  for (int axis = 0; axis < axes(); ++axis) {
    const std::int64_t stride = strides[axis];
    const Size length = size_along(image, axis + 1);
    const Size total = stride == 1
                           ? reach(axis) - 1
                           : larger((length - 1) / stride * stride + reach(axis) - length, 0);
    padding.before.push_back(auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2);
    padding.after.push_back(total - padding.before.back());
  }
  return padding;
}

Integers Windows::for_all_axes(Integers numbers) {
  numbers.insert(numbers.begin(), 1);
  numbers.push_back(1);
  return numbers;
}

std::optional<Attrs> Windows::padding_attrs(const Padding& padding) {
  if (padding.is_none()) return Attrs{{"padding", "VALID"}};
  if (padding.before.size() != 2) return std::nullopt;
  const std::optional<Integers> amounts = known_integers(
      {0, 0, padding.before[0], padding.after[0], padding.before[1], padding.after[1], 0, 0});
  if (!amounts) return std::nullopt;
  return Attrs{{"padding", "EXPLICIT"}, {"explicit_paddings", *amounts}};
}

}  // namespace headrace::onnx::importing
