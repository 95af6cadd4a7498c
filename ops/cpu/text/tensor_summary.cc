#include "ops/cpu/text/tensor_summary.h"

#include <cmath>

#include <fmt/format.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/data/number_text.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kNsPerPrintedItem = 200;

/// With the usual number of digits if those read back as the value, and otherwise with all.
template <class T>
std::string printed_float(T value) {
  if (std::isnan(value)) return std::signbit(value) ? "-nan" : "nan";
  const std::string text = fmt::format("{:.{}g}", value, std::numeric_limits<T>::digits10);
  T read = 0;
  const bool is_enough = parse_number(text, read) && read == value;
  return is_enough ? text : fmt::format("{:.{}g}", value, std::numeric_limits<T>::max_digits10);
}

/// Escaped as in C, but for the bytes above ASCII.
std::string printed_string(std::string_view bytes) {
  constexpr std::string_view kSpecial = "\n\r\t\"'\\";
  constexpr std::string_view kLetters = "nrt\"'\\";
  std::string text;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (const std::size_t special = kSpecial.find(c); special != std::string_view::npos) {
      text += {'\\', kLetters[special]};
    } else if (byte < ' ' || byte == 0x7F) {
      text += fmt::format("\\{:03o}", byte);
    } else {
      text += c;
    }
  }
  return text;
}

class SummaryWriter {
 public:
  SummaryWriter(const Tensor& tensor, bool quotes_strings, Cancellation& cancellation)
      : tensor_(is_half(tensor.dtype()) ? cast(tensor, DType::kFloat32) : tensor),
        strides_(row_major_strides(tensor.shape())),
        quotes_strings_(quotes_strings),
        cancellation_(cancellation) {}

  bool has_printable_elements() const {
    return contains(kReals | kBools | kStrings, tensor_.dtype());
  }

  void write_edges(int axis, std::int64_t first, std::int64_t edge_count) {
    if (axis == tensor_.rank()) return write_element(first);
    const std::int64_t length = tensor_.shape()[axis];
    const int later_axes = tensor_.rank() - axis - 1;
    const std::string gap =
        later_axes == 0 ? " " : std::string(later_axes, '\n') + std::string(axis + 1, ' ');
    text += '[';
    for (std::int64_t i = 0; i < length; ++i) {
      if (i == edge_count && length > 2 * edge_count) {
        text += gap + "...";
        i = length - edge_count - 1;
        continue;
      }
      if (i > 0) text += gap;
      write_edges(axis + 1, first + i * strides_[axis], edge_count);
    }
    text += ']';
  }

  /// Writes the elements below `end`.
  void write_prefix(int axis, std::int64_t first, std::int64_t end) {
    const bool is_last = axis + 1 == tensor_.rank();
    for (std::int64_t i = 0; i < tensor_.shape()[axis]; ++i) {
      const std::int64_t at = first + i * strides_[axis];
      if (at >= end) {
        if (is_last && axis > 0) text += "...";
        return;
      }
      if (is_last) {
        if (i > 0) text += ' ';
        write_element(at);
      } else {
        text += '[';
        write_prefix(axis + 1, at, end);
        text += ']';
      }
    }
  }

  /// Without regard to the shape.
  void write_flat(std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) {
      if (i > 0) text += ' ';
      write_element(i);
    }
    if (count < tensor_.size()) text += "...";
  }

  std::string text;

 private:
  void write_element(std::int64_t at) {
    cancellation_.check(kNsPerPrintedItem);
    if (!has_printable_elements()) {
      text += '?';
      return;
    }
    text += dispatch(kReals | kBools | kStrings, tensor_.dtype(), [&]<class T>() {
      const T& value = tensor_.values<T>()[at];
      if constexpr (std::is_same_v<T, std::string>) {
        return quotes_strings_ ? '"' + printed_string(value) + '"' : printed_string(value);
      } else if constexpr (std::is_floating_point_v<T>) {
        return printed_float(value);
      } else {
        return std::to_string(value);
      }
    });
  }

  const Tensor tensor_;
  const Dims strides_;
  const bool quotes_strings_;
  Cancellation& cancellation_;
};

std::int64_t summarized_count(const Tensor& tensor, std::int64_t count) {
  return count < 0 ? tensor.size() : std::min(count, tensor.size());
}

}  // namespace

std::string summary_by_edges(const Tensor& tensor, std::int64_t edge_count,
                             Cancellation& cancellation) {
  SummaryWriter writer(tensor, true, cancellation);
  const std::int64_t count = summarized_count(tensor, edge_count);
  if (tensor.rank() > 0 && writer.has_printable_elements()) {
    writer.write_edges(0, 0, count);
    return std::move(writer.text);
  }
  writer.write_flat(count);
  return writer.has_printable_elements() ? writer.text : '[' + writer.text + ']';
}

std::string summary_by_prefix(const Tensor& tensor, std::int64_t count,
                              Cancellation& cancellation) {
  SummaryWriter writer(tensor, false, cancellation);
  count = summarized_count(tensor, count);
  if (tensor.rank() > 1 && writer.has_printable_elements()) {
    writer.write_prefix(0, 0, count);
    return count < tensor.size() ? writer.text + "..." : writer.text;
  }
  writer.write_flat(count);
  return std::move(writer.text);
}

}  // namespace headrace::cpu
