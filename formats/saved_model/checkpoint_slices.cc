#include "formats/saved_model/checkpoint_slices.h"

#include <algorithm>
#include <sstream>

#include "core/elements.h"
#include "core/fail.h"

namespace headrace {
namespace {

/// Big-endian, in as few bytes as leave room for a 1 bit for each byte and then the sign, so that
/// the codes sort as the numbers do.
std::string ordered_signed_code(std::int64_t value) {
  const auto magnitude = static_cast<std::uint64_t>(value < 0 ? ~value : value);
  int size = 1;
  while (size < 10 && (magnitude >> (7 * size - 1)) != 0) ++size;
  std::string code;
  for (int i = 0; i < size; ++i) {
    const int marker_bits = std::clamp(size - 8 * i, 0, 8);
    const std::int64_t byte = value >> std::min(8 * (size - 1 - i), 63);
    code += static_cast<char>(byte ^ (0xFF00 >> marker_bits));
  }
  return code;
}

/// Where, in a row-major array of the elements of `outer`, row `row` of the box `inner` starts.
std::int64_t box_row_offset(const TensorBox& outer, const TensorBox& inner, std::int64_t row) {
  const int last = outer.starts.size() - 1;
  std::int64_t offset = 0;
  std::int64_t stride = 1;
  for (int axis = last; axis >= 0; --axis) {
    const std::int64_t count = axis == last ? 1 : inner.lengths[axis];
    offset += (inner.starts[axis] - outer.starts[axis] + row % count) * stride;
    row /= count;
    stride *= outer.lengths[axis];
  }
  return offset;
}

}  // namespace

TensorBox TensorBox::all_of(const Shape& shape) { return {Dims::filled(shape.rank(), 0), shape}; }

TensorBox TensorBox::within(const Shape& shape) const {
  if (starts.size() != shape.rank())
    reject("a slice of rank {} is not within the shape {}", starts.size(), to_string(shape));
  TensorBox box = *this;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (lengths[axis] == kWholeAxis) box.lengths[axis] = shape[axis];
    if (starts[axis] < 0 || box.lengths[axis] < 0 || box.lengths[axis] > shape[axis] - starts[axis])
      reject("a slice is not within the shape {} on axis {}", to_string(shape), axis);
  }
  return box;
}

TensorBox TensorBox::overlap(const TensorBox& other) const {
  TensorBox box;
  for (int axis = 0; axis < starts.size(); ++axis) {
    const std::int64_t end =
        std::min(starts[axis] + lengths[axis], other.starts[axis] + other.lengths[axis]);
    box.starts.push_back(std::max(starts[axis], other.starts[axis]));
    box.lengths.push_back(std::max<std::int64_t>(0, end - box.starts.back()));
  }
  return box;
}

SliceSpec SliceSpec::parse(std::string_view spec) {
  const std::size_t space = spec.rfind(' ');
  if (space == std::string_view::npos) reject("'{}' is not a shape and a slice", spec);
  std::istringstream sizes{std::string(spec.substr(0, space))};
  Shape whole;
  for (std::int64_t size = 0; sizes >> size;) whole.push_back(size);
  std::istringstream extents{std::string(spec.substr(space + 1))};
  TensorBox box;
  for (std::string extent; std::getline(extents, extent, ':');) {
    std::int64_t start = 0;
    std::int64_t length = TensorBox::kWholeAxis;
    char comma = ',';
    if (extent != "-" &&
        (!(std::istringstream(extent) >> start >> comma >> length) || comma != ','))
      reject("'{}' is not a shape and a slice", spec);
    box.starts.push_back(start);
    box.lengths.push_back(length);
  }
  return {whole, box};
}

TensorBox parse_slice_spec(std::string_view spec, const Shape& shape) {
  const auto [whole, box] = SliceSpec::parse(spec);
  if (whole != shape)
    reject("its shape is {}, but the graph expects {}", to_string(shape), to_string(whole));
  return box.within(shape);
}

std::string slice_key(std::string_view name, const TensorBox& box) {
  std::string key(1, '\0');
  for (const char letter : name) {
    key += letter;
    if (letter == '\0' || letter == '\xFF') key += static_cast<char>(~letter);
  }
  key += {'\0', '\1'};
  // The rank, after the number of bytes that it takes.
  key += box.starts.empty() ? '\0' : '\1';
  if (!box.starts.empty()) key += static_cast<char>(box.starts.size());
  for (int axis = 0; axis < box.starts.size(); ++axis)
    key += ordered_signed_code(box.starts[axis]) + ordered_signed_code(box.lengths[axis]);
  return key;
}

Tensor join_parts(DType dtype, const TensorBox& wanted, const std::vector<TensorPart>& parts) {
  std::int64_t held = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    held += parts[i].box.overlap(wanted).shape().num_elements();
    for (std::size_t k = 0; k < i; ++k) {
      if (parts[i].box.overlap(parts[k].box).shape().num_elements() > 0)
        reject("its slices overlap");
    }
  }
  if (held != wanted.shape().num_elements())
    reject("its slices hold {} of the {} elements needed", held, wanted.shape().num_elements());
  if (parts.size() == 1 && parts[0].values.shape() == wanted.shape()) return parts[0].values;
  Tensor joined(dtype, wanted.shape());
  void* to = joined.mutable_data();
  for (const auto& [box, values] : parts) {
    const TensorBox common = box.overlap(wanted);
    const std::int64_t count = common.shape().num_elements();
    const std::int64_t width = common.lengths.empty() ? 1 : common.lengths.back();
    for (std::int64_t row = 0; row * width < count; ++row) {
      copy_elements(dtype, element_at(values.data(), dtype, box_row_offset(box, common, row)),
                    element_at(to, dtype, box_row_offset(wanted, common, row)), width);
    }
  }
  return joined;
}

}  // namespace headrace
