#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace headrace {

/// Element types, numbered as in TensorFlow. A graph may carry other numbers; no tensor holds
/// them. The quantized types have no C++ type of their own: `cast` them to their `unquantized`
/// ones.
enum class DType : std::uint8_t {
  kUnknown = 0,
  kFloat32 = 1,
  kFloat64 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kQInt8 = 11,
  kQUInt8 = 12,
  kQInt32 = 13,
  kBFloat16 = 14,
  kQInt16 = 15,
  kQUInt16 = 16,
  kUInt16 = 17,
  kComplex128 = 18,
  kFloat16 = 19,
  kResource = 20,
  kVariant = 21,
  kUInt32 = 22,
  kUInt64 = 23,
};

/// The 16-bit floats are for storage: arithmetic is done in float and rounded after each op.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;
  std::uint16_t bits;
};

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;
  std::uint16_t bits;
};

/// What a resource or variant element points to: a variable, an iterator, a dataset.
class Object {
 public:
  virtual ~Object() = default;
};
using Handle = std::shared_ptr<Object>;

// clang-format off
template <class T> inline constexpr DType kDTypeOf = DType::kUnknown;
template <> inline constexpr DType kDTypeOf<float> = DType::kFloat32;
template <> inline constexpr DType kDTypeOf<double> = DType::kFloat64;
template <> inline constexpr DType kDTypeOf<Float16> = DType::kFloat16;
template <> inline constexpr DType kDTypeOf<BFloat16> = DType::kBFloat16;
template <> inline constexpr DType kDTypeOf<std::int8_t> = DType::kInt8;
template <> inline constexpr DType kDTypeOf<std::int16_t> = DType::kInt16;
template <> inline constexpr DType kDTypeOf<std::int32_t> = DType::kInt32;
template <> inline constexpr DType kDTypeOf<std::int64_t> = DType::kInt64;
template <> inline constexpr DType kDTypeOf<std::uint8_t> = DType::kUInt8;
template <> inline constexpr DType kDTypeOf<std::uint16_t> = DType::kUInt16;
template <> inline constexpr DType kDTypeOf<std::uint32_t> = DType::kUInt32;
template <> inline constexpr DType kDTypeOf<std::uint64_t> = DType::kUInt64;
template <> inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <> inline constexpr DType kDTypeOf<std::complex<float>> = DType::kComplex64;
template <> inline constexpr DType kDTypeOf<std::complex<double>> = DType::kComplex128;
template <> inline constexpr DType kDTypeOf<std::string> = DType::kString;
// clang-format on

/// A C++ type that a tensor's elements can have.
template <class T>
concept Element = kDTypeOf<T> != DType::kUnknown;

constexpr bool is_handle(DType dtype) {
  return dtype == DType::kResource || dtype == DType::kVariant;
}

/// The integers in which a quantized dtype is stored. Any other dtype stays as it is.
constexpr DType unquantized(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kQInt8: return DType::kInt8;
    case DType::kQUInt8: return DType::kUInt8;
    case DType::kQInt16: return DType::kInt16;
    case DType::kQUInt16: return DType::kUInt16;
    case DType::kQInt32: return DType::kInt32;
    default: return dtype;
  }
  // clang-format on
}

/// Whether elements are plain bytes that `memcpy` may copy.
constexpr bool is_plain(DType dtype) { return dtype != DType::kString && !is_handle(dtype); }

/// Bytes per element in memory, or 0 for a dtype that no tensor holds.
std::size_t size_of(DType dtype);

/// NumPy's name, such as "float32", or "dtype24" for a number that has no name here.
std::string to_string(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

}  // namespace headrace
