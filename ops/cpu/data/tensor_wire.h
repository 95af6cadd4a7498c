#pragma once

#include <string>
#include <string_view>

#include <headrace/tensor.h>

// TensorFlow's TensorProto, as the data that ops read and write. Variants must hold sparse or
// ragged tensors.
namespace headrace::cpu {

/// TensorFlow lists strings in SerializeTensor, and packs them like numbers elsewhere.
enum class StringForm : std::uint8_t { kListed, kPacked };

std::string serialize_tensor(const Tensor& tensor, StringForm form);
/// Throws unless it holds that dtype.
Tensor parse_tensor(std::string_view serialized, DType dtype);

/// The variant tensor in a serialized AttrValue.
Tensor parse_variant_constant(std::string_view serialized);

}  // namespace headrace::cpu
