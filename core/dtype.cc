#include <array>
#include <charconv>

#include <headrace/dtype.h>

#include "core/dispatch.h"

namespace headrace {
namespace {

struct DTypeInfo {
  std::string_view name;
  std::size_t size = 0;
};

constexpr std::string_view kNumberedPrefix = "dtype";

constexpr std::array<DTypeInfo, 256> kInfo = [] {
  std::array<DTypeInfo, 256> info{};
  const auto set = [&](DType dtype, std::string_view name, std::size_t size) {
    info[static_cast<std::size_t>(dtype)] = {name, size};
  };
  set(DType::kUnknown, "unknown", 0);
  set(DType::kFloat16, "float16", 2);
  set(DType::kBFloat16, "bfloat16", 2);
  set(DType::kFloat32, "float32", 4);
  set(DType::kFloat64, "float64", 8);
  set(DType::kInt8, "int8", 1);
  set(DType::kInt16, "int16", 2);
  set(DType::kInt32, "int32", 4);
  set(DType::kInt64, "int64", 8);
  set(DType::kUInt8, "uint8", 1);
  set(DType::kUInt16, "uint16", 2);
  set(DType::kUInt32, "uint32", 4);
  set(DType::kUInt64, "uint64", 8);
  set(DType::kQInt8, "qint8", 1);
  set(DType::kQUInt8, "quint8", 1);
  set(DType::kQInt16, "qint16", 2);
  set(DType::kQUInt16, "quint16", 2);
  set(DType::kQInt32, "qint32", 4);
  set(DType::kBool, "bool", 1);
  set(DType::kComplex64, "complex64", 8);
  set(DType::kComplex128, "complex128", 16);
  set(DType::kString, "string", sizeof(std::string));
  set(DType::kResource, "resource", sizeof(Handle));
  set(DType::kVariant, "variant", sizeof(Handle));
  return info;
}();

}  // namespace

std::size_t size_of(DType dtype) { return kInfo[static_cast<std::size_t>(dtype)].size; }

std::string to_string(DType dtype) {
  const auto number = static_cast<std::size_t>(dtype);
  if (kInfo[number].name.empty()) return std::string(kNumberedPrefix) + std::to_string(number);
  return std::string(kInfo[number].name);
}

std::optional<DType> parse_dtype(std::string_view name) {
  if (name.empty()) return std::nullopt;
  for (std::size_t number = 0; number < kInfo.size(); ++number) {
    if (kInfo[number].name == name) return static_cast<DType>(number);
  }
  if (!name.starts_with(kNumberedPrefix)) return std::nullopt;
  std::uint8_t number = 0;
  const auto [end, error] =
      std::from_chars(name.begin() + kNumberedPrefix.size(), name.end(), number);
  if (error != std::errc() || end != name.end()) return std::nullopt;
  return static_cast<DType>(number);
}

void fail_unsupported(DType dtype) {
  fail(ErrorCode::kUnimplemented, "dtype {} is not supported", to_string(dtype));
}

}  // namespace headrace
