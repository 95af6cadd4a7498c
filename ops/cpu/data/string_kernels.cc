#include "core/elements.h"
#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/data/map_strings.h"
#include "ops/cpu/text/ascii.h"
#include "ops/cpu/text/unicode.h"
#include "ops/data/number_text.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kNsPerString = 20;

bool counts_characters(const Node& node) {
  return position_of_choice(node, "unit", {"BYTE", "UTF8_CHAR"}) == 1;
}

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

std::int64_t text_length(std::string_view text, bool in_characters) {
  return in_characters ? std::ranges::count_if(text, starts_character) : std::ssize(text);
}

/// The bytes that the first `count` characters take, or all if there are fewer.
std::size_t bytes_of_characters(std::string_view text, std::int64_t count) {
  std::size_t bytes = 0;
  for (; count > 0 && bytes < text.size(); --count) {
    ++bytes;
    while (bytes < text.size() && !starts_character(text[bytes])) ++bytes;
  }
  return bytes;
}

Kernel make_string_length(const KernelSetup& setup) {
  return [in_characters = counts_characters(setup.node)](KernelContext& context) {
    map_strings<std::int32_t>(context, 2, [&](std::string_view text) {
      return static_cast<std::int32_t>(text_length(text, in_characters));
    });
  };
}

std::string_view substring(std::string_view text, std::int64_t position, std::int64_t length,
                           bool in_characters) {
  const std::int64_t size = text_length(text, in_characters);
  if (position < -size || position > size)
    reject("position {} is outside {}", position, excerpt(text));
  if (position < 0) position += size;
  // As in TensorFlow, a negative length takes all remaining bytes, but no characters.
  if (!in_characters) return text.substr(position, length);
  text.remove_prefix(bytes_of_characters(text, position));
  return text.substr(0, bytes_of_characters(text, length));
}

/// The index in `part` of element `index` of `whole`, which `part` broadcasts to.
std::int64_t index_before_broadcast(const Tensor& part, const Tensor& whole, std::int64_t index) {
  if (part.size() == whole.size()) return index;
  std::int64_t result = 0;
  std::int64_t stride = 1;
  for (int back = 1; back <= part.rank(); ++back) {
    const std::int64_t whole_dim = whole.shape()[whole.rank() - back];
    const std::int64_t dim = part.shape()[part.rank() - back];
    if (dim > 1) result += index % whole_dim * stride;
    stride *= dim;
    index /= whole_dim;
  }
  return result;
}

Kernel make_substr(const KernelSetup& setup) {
  const DType dtype = setup.node.inputs[1].dtype();
  if (dtype != DType::kInt32 && dtype != DType::kInt64)
    reject("pos and len must be int32 or int64, not {}", to_string(dtype));
  return [in_characters = counts_characters(setup.node)](KernelContext& context) {
    const Tensor& input = context.input(0);
    const Tensor positions = cast(context.input(1), DType::kInt64);
    const Tensor lengths = cast(context.input(2), DType::kInt64);
    const Shape shape =
        broadcast_shape(input.shape(), positions.shape().merged_with(lengths.shape()));
    Tensor& output = context.allocate_output(0, DType::kString, shape);
    const auto results = output.mutable_values<std::string>();
    for (std::int64_t i = 0; i < output.size(); ++i) {
      context.cancellation().check(kNsPerString);
      const std::int64_t at = index_before_broadcast(positions, output, i);
      results[i] = substring(input.values<std::string>()[index_before_broadcast(input, output, i)],
                             positions.values<std::int64_t>()[at],
                             lengths.values<std::int64_t>()[at], in_characters);
    }
  };
}

Kernel change_case(const Node& node, bool to_upper) {
  const auto& encoding = node.attr<std::string>("encoding");
  if (!encoding.empty() && encoding != "utf-8")
    reject("the encoding is '{}', but must be '' or 'utf-8'", encoding);
  return [to_upper, is_unicode = !encoding.empty()](KernelContext& context) {
    map_strings<std::string>(context, 20, [&](std::string_view text) {
      if (is_unicode && !is_ascii(text)) return utf8_in_case(text, to_upper);
      const char first = to_upper ? 'a' : 'A';
      std::string changed(text);
      for (char& c : changed)
        c = static_cast<char>(static_cast<unsigned char>(c - first) < 26 ? c ^ 0x20 : c);
      return changed;
    });
  };
}

Kernel make_string_join(const KernelSetup& setup) {
  return [separator = setup.node.attr<std::string>("separator")](KernelContext& context) {
    Shape shape;
    for (int i = 0; i < context.input_count(); ++i) {
      const Shape& other = context.input(i).shape();
      if (!other.is_scalar()) shape = shape.is_scalar() ? other : shape.merged_with(other);
    }
    const auto results =
        context.allocate_output(0, DType::kString, shape).mutable_values<std::string>();
    for (int i = 0; i < context.input_count(); ++i) {
      const auto parts = context.input(i).values<std::string>();
      for (std::size_t j = 0; j < results.size(); ++j) {
        context.cancellation().check(kNsPerString);
        if (i > 0) results[j] += separator;
        results[j] += parts[parts.size() == 1 ? 0 : j];
      }
    }
  };
}

/// The first of `axes` varies fastest among the strings that are joined.
Tensor with_joined_axes_last(const Tensor& input, const Dims& axes) {
  Dims order;
  for (int axis = 0; axis < input.rank(); ++axis) order.push_back(axis);
  for (int i = 0; i < axes.size(); ++i) {
    const std::int64_t axis = axes[i] < 0 ? axes[i] + input.rank() : axes[i];
    auto* last = order.end() - i;
    auto* found = std::find(order.begin(), last, axis);
    if (found == last) reject("axis {} is given twice", axis);
    std::rotate(found, found + 1, last);
  }
  const Dims strides = row_major_strides(input.shape());
  Shape shape;
  Dims steps;
  for (const std::int64_t axis : order) {
    shape.push_back(input.shape()[axis]);
    steps.push_back(strides[axis]);
  }
  if (std::ranges::is_sorted(order) || input.size() == 0) return input;
  Tensor result(DType::kString, shape);
  gather_strided(DType::kString, input.data(), shape, steps, 0, input.size(),
                 result.mutable_data());
  return result;
}

Kernel make_reduce_join(const KernelSetup& setup) {
  return [separator = setup.node.attr<std::string>("separator"),
          keep_dims = setup.node.attr<bool>("keep_dims")](KernelContext& context) {
    const Tensor& input = context.input(0);
    const Dims axes = to_dims(context.input(1));
    const Shape shape = reduced_shape(input.shape(), axis_mask(axes, input.rank()), keep_dims);
    const Tensor ordered = with_joined_axes_last(input, axes);
    const auto results =
        context.allocate_output(0, DType::kString, shape).mutable_values<std::string>();
    const std::string* part = ordered.values<std::string>().data();
    for (std::string& result : results) {
      for (std::size_t i = 0; i < input.size() / results.size(); ++i) {
        context.cancellation().check(kNsPerString);
        if (i > 0) result += separator;
        result += *part++;
      }
    }
  };
}

}  // namespace

void add_string_kernels(Device& device) {
  device.add("StringLength", make_string_length);
  device.add("Substr", make_substr);
  device.add_simple("StringStrip", [](KernelContext& context) {
    map_strings<std::string>(context, 15, stripped);
  });
  device.add("StringLower",
             [](const KernelSetup& setup) { return change_case(setup.node, false); });
  device.add("StringUpper", [](const KernelSetup& setup) { return change_case(setup.node, true); });
  device.add("StringJoin", make_string_join);
  device.add("ReduceJoin", make_reduce_join);
}

}  // namespace headrace::cpu
