#include <bit>
#include <cstring>
#include <filesystem>

#include <fmt/ranges.h>

#include <headrace/formats.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "formats/allowance.h"
#include "formats/scanner.h"

namespace headrace {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr auto kCodes = std::to_array<std::pair<std::string_view, DType>>({
    {"b1", DType::kBool},
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"u1", DType::kUInt8},
    {"u2", DType::kUInt16},
    {"u4", DType::kUInt32},
    {"u8", DType::kUInt64},
    {"c8", DType::kComplex64},
    {"c16", DType::kComplex128},
    {"V2", DType::kBFloat16},
});

struct Header {
  std::string descr;
  bool is_fortran_order = false;
  Shape shape;
};

/// A Python dict, whose tokens are those of `.hr` text but for the quotes.
Header parse_header(std::string text) {
  std::ranges::replace(text, '\'', '"');
  std::ranges::replace(text, '\n', ' ');
  Scanner scanner(text);
  Header header;
  header.shape = Shape::unknown();
  for (scanner.expect('{'); !scanner.take('}'); scanner.take(',')) {
    const std::string key = scanner.string();
    scanner.expect(':');
    if (key == "descr") {
      if (scanner.peek() == '[')
        fail(ErrorCode::kUnimplemented, "structured arrays are not supported");
      header.descr = scanner.string();
    } else if (key == "fortran_order") {
      const std::string_view word = scanner.word();
      if (word != "True" && word != "False") reject("'{}' is not True or False", word);
      header.is_fortran_order = word == "True";
    } else if (key == "shape") {
      header.shape = Shape();
      for (scanner.expect('('); !scanner.take(')'); scanner.take(',')) {
        const std::string_view dim = scanner.word();
        header.shape.push_back(
            parse_number<std::int64_t>(dim.substr(0, dim.find('L'))));  // Python 2
      }
    } else {
      reject("unknown key '{}'", key);
    }
  }
  // It may be anything that `numpy.dtype` takes, so the byte order may be left out.
  if (header.descr.find_first_of("<>|=") != 0) header.descr.insert(0, "=");
  if (header.descr.size() < 2 || !header.shape.is_fully_known())
    reject("it lacks a valid descr or shape");
  return header;
}

/// Takes the header off the front of `bytes`.
Header take_header(std::string_view& bytes) {
  const auto take = [&](std::size_t count) {
    if (bytes.size() < count) reject("it is cut off in its header");
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  if (!bytes.starts_with(kMagic))
    reject("not an .npy file{}", bytes.starts_with("PK") ? ", but an .npz archive" : "");
  const int version = take(kMagic.size() + 2)[kMagic.size()];
  if (version < 1 || version > 3)
    fail(ErrorCode::kUnimplemented, ".npy version {} is not supported", version);
  std::uint32_t length = 0;
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  const std::string text(take(length));
  try {
    return parse_header(text);
  } catch (...) {
    rethrow_in("header");
  }
}

void swap_bytes(std::span<char> bytes, std::size_t unit) {
  for (std::size_t at = 0; at < bytes.size(); at += unit)
    std::ranges::reverse(bytes.subspan(at, unit));
}

void check_size(std::string_view data, const Shape& shape, std::size_t item_size) {
  const std::int64_t count = shape.num_elements();
  if (item_size > 0 && std::cmp_less(data.size() / item_size, count)) {
    reject("it is cut off: {} bytes are too few for shape {}", data.size(), to_string(shape));
  }
}

std::string utf8_from_utf32(const std::string& bytes) {
  std::u32string wide(bytes.size() / sizeof(char32_t), 0);
  std::memcpy(wide.data(), bytes.data(), bytes.size());
  try {
    return std::filesystem::path(wide).string();  // the standard library's way to UTF-8
  } catch (const std::filesystem::filesystem_error&) {
    reject("one of its strings is not Unicode");
  }
}

/// Fixed-width items, padded with zeros.
Tensor read_strings(const Header& header, std::string_view data) {
  const std::size_t unit = header.descr[1] == 'U' ? sizeof(char32_t) : 1;
  const std::size_t length = parse_number<std::uint32_t>(std::string_view(header.descr).substr(2));
  check_size(data, header.shape, length * unit);
  if (length == 0) return Allowance().fill(Tensor(DType::kString, {0}), header.shape);
  Tensor tensor(DType::kString, header.shape);
  for (std::string& text : tensor.mutable_values<std::string>()) {
    text = data.substr(0, length * unit);
    data.remove_prefix(text.size());
    if (header.descr[0] == '>') swap_bytes(text, unit);
    if (unit > 1) text = utf8_from_utf32(text);
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return tensor;
}

Tensor read_numbers(const Header& header, std::string_view data) {
  const auto* code = std::ranges::find(kCodes, header.descr.substr(1),
                                       [](const auto& entry) { return entry.first; });
  if (code == kCodes.end()) {
    fail(ErrorCode::kUnimplemented, "dtype '{}' is not supported{}", header.descr,
         header.descr[1] == 'O' ? ": it is pickled; save strings with .astype(bytes)" : "");
  }
  const DType dtype = code->second;
  check_size(data, header.shape, size_of(dtype));
  Tensor tensor(dtype == DType::kBool ? DType::kUInt8 : dtype, header.shape);
  const std::span bytes(static_cast<char*>(tensor.mutable_data()), tensor.byte_size());
  data.copy(bytes.data(), bytes.size());
  if (header.descr[0] == '>')
    swap_bytes(bytes, size_of(dtype) / (contains(kComplexes, dtype) ? 2 : 1));
  return cast(tensor, dtype);
}

Tensor from_fortran_order(const Tensor& stored) {
  if (stored.size() == 0) return stored;
  Dims reversed = stored.shape();
  std::ranges::reverse(reversed);
  Dims strides = row_major_strides(reversed);
  std::ranges::reverse(strides);
  Tensor tensor(stored.dtype(), stored.shape());
  gather_strided(stored.dtype(), stored.data(), stored.shape(), strides, 0, stored.size(),
                 tensor.mutable_data());
  return tensor;
}

std::string header_bytes(std::string_view descr, const Shape& shape) {
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kPrefixSize = kMagic.size() + 4;
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 descr, fmt::join(shape, ", "), shape.rank() == 1 ? "," : "");
  text.append(kAlignment - 1 - (kPrefixSize + text.size()) % kAlignment, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(text.size()),
                                          static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  const Header header = take_header(bytes);
  const bool is_text = header.descr[1] == 'S' || header.descr[1] == 'U';
  const Tensor stored = is_text ? read_strings(header, bytes) : read_numbers(header, bytes);
  return header.is_fortran_order ? from_fortran_order(stored) : stored;
}

std::string serialize_npy(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) {
    std::size_t width = 1;
    for (const std::string& text : tensor.values<std::string>()) {
      if (text.ends_with('\0'))
        reject("a string that ends in a zero byte cannot be kept in an .npy file");
      width = std::max(width, text.size());
    }
    std::string bytes = header_bytes(fmt::format("|S{}", width), tensor.shape());
    for (const std::string& text : tensor.values<std::string>())
      bytes.append(text).append(width - text.size(), '\0');
    return bytes;
  }
  const auto* code = std::ranges::find(kCodes, unquantized(tensor.dtype()),
                                       [](const auto& entry) { return entry.second; });
  if (code == kCodes.end())
    reject("a {} tensor cannot be kept in an .npy file", to_string(tensor.dtype()));
  const std::string descr = (size_of(tensor.dtype()) == 1 ? "|" : "<") + std::string(code->first);
  return header_bytes(descr, tensor.shape())
      .append(static_cast<const char*>(tensor.data()), tensor.byte_size());
}

}  // namespace headrace
