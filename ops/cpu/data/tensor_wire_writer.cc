#include <headrace/dtype_sets.h>

#include "ops/cpu/data/tensor_fields.h"
#include "ops/cpu/data/tensor_wire.h"
#include "ops/runtime/ragged.h"

namespace headrace::cpu {
namespace {

void append_varint(std::uint64_t value, std::string& bytes) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

void append_delimited(unsigned field, std::string_view value, std::string& bytes) {
  append_varint(wire::tag(field, wire::kDelimited), bytes);
  append_varint(value.size(), bytes);
  bytes += value;
}

std::string serialized_shape(const Shape& shape) {
  std::string bytes;
  for (const std::int64_t size : shape) {
    std::string dim;
    if (size != 0) append_varint(size, dim += static_cast<char>(wire::tag(1, wire::kVarint)));
    append_delimited(kProtoDimField, dim, bytes);
  }
  return bytes;
}

std::string serialized_variant(const Handle& handle) {
  const Tensor* const tensor = packed_tensor(handle);
  const Ragged* const ragged = packed_ragged(handle);
  if (!tensor && !ragged)
    fail(ErrorCode::kUnimplemented, "a serialized variant must hold a sparse or a ragged tensor");
  std::string bytes;
  append_delimited(kProtoTypeNameField, ragged ? kRaggedVariantName : kTensorVariantName, bytes);
  const auto append = [&](const Tensor& part) {
    append_delimited(kProtoTensorsField, serialize_tensor(part, StringForm::kListed), bytes);
  };
  if (ragged) std::ranges::for_each(ragged->splits, append);
  append(ragged ? ragged->values : *tensor);
  return bytes;
}

}  // namespace

std::string serialize_tensor(const Tensor& tensor, StringForm form) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kResource) fail_unsupported(dtype);
  std::string bytes = {static_cast<char>(wire::tag(kProtoDTypeField, wire::kVarint)),
                       static_cast<char>(dtype)};
  append_delimited(kProtoShapeField, serialized_shape(tensor.shape()), bytes);
  if (tensor.size() == 0) return bytes;
  if (dtype == DType::kVariant) {
    for (const Handle& handle : std::span(static_cast<const Handle*>(tensor.data()), tensor.size()))
      append_delimited(kProtoVariantsField, serialized_variant(handle), bytes);
  } else if (dtype != DType::kString) {
    append_delimited(kProtoContentField,
                     {static_cast<const char*>(tensor.data()), tensor.byte_size()}, bytes);
  } else if (form == StringForm::kListed) {
    for (const std::string& text : tensor.values<std::string>())
      append_delimited(kProtoStringsField, text, bytes);
  } else {
    std::string content;
    for (const std::string& text : tensor.values<std::string>())
      append_varint(text.size(), content);
    for (const std::string& text : tensor.values<std::string>()) content += text;
    append_delimited(kProtoContentField, content, bytes);
  }
  return bytes;
}

}  // namespace headrace::cpu
