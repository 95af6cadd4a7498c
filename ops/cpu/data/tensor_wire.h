#pragma once

#include <string>
#include <string_view>

#include <headrace/tensor.h>

// TensorFlow's TensorProto, as the data that ops read and write.
namespace headrace::cpu {

/// TensorFlow lists strings in SerializeTensor, and packs them like numbers elsewhere.
enum class StringForm : std::uint8_t { kListed, kPacked };

std::string serialize_tensor(const Tensor& tensor, StringForm form);
/// Throws unless it holds that dtype.
Tensor parse_tensor(std::string_view serialized, DType dtype);

/// A serialized AttrValue with a variant tensor that holds sparse or ragged tensors.
Tensor parse_packed_constant(std::string_view serialized);

}  // namespace headrace::cpu
