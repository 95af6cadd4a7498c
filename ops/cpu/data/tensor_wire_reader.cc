#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/data/tensor_fields.h"
#include "ops/cpu/data/tensor_wire.h"
#include "ops/runtime/ragged.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

struct TensorMessage {
  static constexpr const char* kName = "tensor";

  explicit TensorMessage(std::string_view serialized);

  std::string_view bytes;
  DType dtype = DType::kUnknown;
  Shape shape;
  std::string_view content;
};
using TensorReader = wire::FieldReader<TensorMessage>;

/// The values of a field that holds strings or messages.
std::vector<std::string_view> repeated_bytes(std::string_view message, unsigned field) {
  std::vector<std::string_view> values;
  for (TensorReader reader(message); !reader.is_done();) {
    const std::uint64_t next = reader.varint();
    next == wire::tag(field, wire::kDelimited) ? values.push_back(reader.delimited())
                                               : reader.skip(next);
  }
  return values;
}

/// The last value of an integer field.
std::int64_t integer_field(std::string_view message, unsigned field) {
  std::uint64_t value = 0;
  for (TensorReader reader(message); !reader.is_done();) {
    const std::uint64_t next = reader.varint();
    next == wire::tag(field, wire::kVarint) ? void(value = reader.varint()) : reader.skip(next);
  }
  return static_cast<std::int64_t>(value);
}

void append_serialized_dims(std::string_view message, Shape& shape) {
  constexpr unsigned kUnknownRankField = 3;
  if (integer_field(message, kUnknownRankField) != 0) reject("a tensor must have a rank");
  for (TensorReader reader(message); !reader.is_done();) {
    if (const std::uint64_t next = reader.varint();
        next != wire::tag(kProtoDimField, wire::kDelimited)) {
      reader.skip(next);
      continue;
    }
    shape.push_back(integer_field(reader.delimited(), 1));
    if (shape.back() < 0) reject("a tensor cannot have a dimension of {}", shape.back());
  }
}

TensorMessage::TensorMessage(std::string_view serialized) : bytes(serialized) {
  for (TensorReader reader(serialized); !reader.is_done();) {
    const std::uint64_t next = reader.varint();
    if (next == wire::tag(kProtoDTypeField, wire::kVarint)) {
      dtype = static_cast<DType>(std::min<std::uint64_t>(reader.varint(), 255));
    } else if (next == wire::tag(kProtoShapeField, wire::kDelimited)) {
      append_serialized_dims(reader.delimited(), shape);
    } else if (next == wire::tag(kProtoContentField, wire::kDelimited)) {
      content = reader.delimited();
    } else {
      reader.skip(next);
    }
  }
}

/// The strings or variants of a tensor. Its content has all the lengths, and then all the bytes.
std::vector<std::string_view> serialized_items(const TensorMessage& message, unsigned field) {
  if (message.content.empty()) return repeated_bytes(message.bytes, field);
  const std::int64_t count = message.shape.num_elements();
  TensorReader lengths(message.content);
  TensorReader texts = lengths;
  for (std::int64_t i = 0; i < count; ++i) texts.varint();
  std::vector<std::string_view> items(count);
  for (std::string_view& item : items) item = texts.bytes(lengths.varint());
  if (!texts.is_done()) TensorReader::reject_malformed();
  return items;
}

/// The field that lists numbers of a dtype, and how each number or part of one is encoded.
std::pair<unsigned, wire::Kind> number_field(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kFloat32: return {5, wire::kFixed32};
    case DType::kFloat64: return {6, wire::kFixed64};
    case DType::kComplex64: return {9, wire::kFixed32};
    case DType::kInt64: return {10, wire::kVarint};
    case DType::kBool: return {11, wire::kVarint};
    case DType::kComplex128: return {12, wire::kFixed64};
    case DType::kFloat16: case DType::kBFloat16: return {13, wire::kVarint};
    case DType::kUInt32: return {16, wire::kVarint};
    case DType::kUInt64: return {17, wire::kVarint};
    default: return {7, wire::kVarint};
  }
  // clang-format on
}

/// The numbers that a message lists, as they lie in memory.
std::string numbers_in_fields(const TensorMessage& message) {
  const auto [field, kind] = number_field(message.dtype);
  std::string numbers;
  const auto read_one = [&, kind = kind](TensorReader& reader) {
    if (kind != wire::kVarint) {
      numbers += reader.bytes(kind == wire::kFixed32 ? 4 : 8);
      return;
    }
    std::uint64_t value = reader.varint();
    if (message.dtype == DType::kBool) value = value == 0 ? 0 : 1;
    numbers.append(reinterpret_cast<const char*>(&value), size_of(message.dtype));
  };
  for (TensorReader reader(message.bytes); !reader.is_done();) {
    const std::uint64_t next = reader.varint();
    if (next == wire::tag(field, wire::kDelimited)) {
      for (TensorReader packed(reader.delimited()); !packed.is_done();) read_one(packed);
    } else {
      next == wire::tag(field, kind) ? read_one(reader) : reader.skip(next);
    }
  }
  return numbers;
}

/// A message may list fewer values than its shape has, and then the last is repeated.
Tensor with_last_repeated(const Tensor& listed, const Shape& shape) {
  constexpr std::int64_t kMostRepeatedBytes = 256 << 20;
  const std::int64_t count = shape.num_elements();
  if (count == listed.size()) return listed.reshaped(shape);
  const DType dtype = listed.dtype();
  const std::int64_t given = std::min(count, listed.size());
  const Tensor last = given == 0
                          ? Tensor::zeros(dtype, {})
                          : Tensor::view(dtype, {}, element_at(listed.data(), dtype, given - 1));
  if (count - given > kMostRepeatedBytes / bytes_with_contents(last)) {
    fail(ErrorCode::kResourceExhausted,
         "a serialized tensor of shape {} lists {} values, and may repeat the last for at most {} "
         "bytes",
         to_string(shape), given, kMostRepeatedBytes);
  }
  Tensor tensor(dtype, shape);
  copy_elements(dtype, listed.data(), tensor.mutable_data(), given);
  fill_elements(dtype, last.data(), element_at(tensor.mutable_data(), dtype, given), count - given);
  return tensor;
}

Tensor numbers_from_bytes(DType dtype, const Shape& shape, std::string_view bytes) {
  Tensor tensor(dtype == DType::kBool ? DType::kUInt8 : dtype, shape);
  std::memcpy(tensor.mutable_data(), bytes.data(), tensor.byte_size());
  return dtype == DType::kBool ? cast(tensor, dtype) : tensor;
}

Tensor tensor_in(const TensorMessage& message) {
  const DType dtype = message.dtype;
  if (!contains(kElementTypes, dtype)) fail_unsupported(dtype);
  if (dtype == DType::kString) {
    const auto items = serialized_items(message, kProtoStringsField);
    Tensor listed(dtype, {std::ssize(items)});
    std::ranges::copy(items, listed.mutable_values<std::string>().begin());
    return with_last_repeated(listed, message.shape);
  }
  const auto size = static_cast<std::int64_t>(size_of(dtype));
  if (message.content.empty()) {
    const std::string numbers = numbers_in_fields(message);
    return with_last_repeated(numbers_from_bytes(dtype, {std::ssize(numbers) / size}, numbers),
                              message.shape);
  }
  if (dim_product(message.shape.num_elements(), size) != std::ssize(message.content)) {
    reject("a {}{} tensor has {} bytes of content", to_string(dtype), to_string(message.shape),
           message.content.size());
  }
  return numbers_from_bytes(dtype, message.shape, message.content);
}

Handle parse_packed_variant(std::string_view serialized) {
  const auto names = repeated_bytes(serialized, kProtoTypeNameField);
  const std::string_view kind = names.empty() ? "" : names.back();
  const bool is_ragged = kind == kRaggedVariantName;
  if (!is_ragged && kind != kTensorVariantName)
    fail(ErrorCode::kUnimplemented, "a serialized variant must hold a sparse or a ragged tensor");
  std::vector<Tensor> tensors;
  for (const std::string_view part : repeated_bytes(serialized, kProtoTensorsField))
    tensors.push_back(tensor_in(TensorMessage(part)));
  if (is_ragged ? tensors.empty() : tensors.size() != 1) TensorReader::reject_malformed();
  if (!is_ragged) {
    auto packed = std::make_shared<PackedTensor>();
    packed->tensor = std::move(tensors[0]);
    return packed;
  }
  Ragged ragged{{}, std::move(tensors.back())};
  tensors.pop_back();
  for (const Tensor& splits : tensors) ragged.splits.push_back(as_int64(splits));
  ragged.check();
  return pack_ragged(std::move(ragged));
}

Tensor variants_in(const TensorMessage& message) {
  const auto items = serialized_items(message, kProtoVariantsField);
  if (std::ssize(items) != message.shape.num_elements()) TensorReader::reject_malformed();
  Tensor variants(DType::kVariant, message.shape);
  std::ranges::transform(items, static_cast<Handle*>(variants.mutable_data()),
                         parse_packed_variant);
  return variants;
}

}  // namespace

Tensor parse_tensor(std::string_view serialized, DType dtype) {
  const TensorMessage message(serialized);
  if (message.dtype == DType::kUnknown) TensorReader::reject_malformed();
  if (message.dtype != dtype)
    reject("the serialized tensor is {}, but {} is expected", to_string(message.dtype),
           to_string(dtype));
  return dtype == DType::kVariant ? variants_in(message) : tensor_in(message);
}

Tensor parse_variant_constant(std::string_view serialized) {
  constexpr unsigned kTensorField = 8;
  const auto tensors = repeated_bytes(serialized, kTensorField);
  return parse_tensor(tensors.empty() ? "" : tensors.back(), DType::kVariant);
}

}  // namespace headrace::cpu
