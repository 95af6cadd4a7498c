#pragma once

#include "ops/cpu/data/wire.h"

// The numbers and names in TensorFlow's TensorProto that both its reader and its writer need.
namespace headrace::cpu {

inline constexpr unsigned kProtoDTypeField = 1;
inline constexpr unsigned kProtoShapeField = 2;
inline constexpr unsigned kProtoContentField = 4;
inline constexpr unsigned kProtoStringsField = 8;
inline constexpr unsigned kProtoVariantsField = 15;

// Of a shape.
inline constexpr unsigned kProtoDimField = 2;

// Of a variant. A ragged one has its splits and then its values.
inline constexpr unsigned kProtoTypeNameField = 1;
inline constexpr unsigned kProtoTensorsField = 3;
inline constexpr std::string_view kRaggedVariantName = "RaggedTensorVariant";
inline constexpr std::string_view kTensorVariantName = "tensorflow::Tensor";

}  // namespace headrace::cpu
