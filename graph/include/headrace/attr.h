#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include <headrace/tensor.h>

namespace headrace {

class Attr;
using Attrs = std::map<std::string, Attr, std::less<>>;

/// Names a function of the module.
struct FunctionRef {
  std::string name;
  Attrs attrs = {};
  bool operator==(const FunctionRef& other) const;
};

/// A serialized TensorFlow `AttrValue` that means nothing here, such as a quantized tensor. It is
/// kept so that it can be exported again.
struct OpaqueAttr {
  std::string bytes;
  bool operator==(const OpaqueAttr& other) const = default;
};

/// The value of a node's attribute.
class Attr {
 public:
  using List = std::vector<Attr>;
  using Variant = std::variant<std::int64_t, float, bool, std::string, DType, Shape, Tensor,
                               FunctionRef, OpaqueAttr, List>;

  // Implicit, so that attributes can be written as {{"axis", 1}, {"padding", "SAME"}}.
  template <std::integral T>
  Attr(T value) : value_(static_cast<std::int64_t>(value)) {}
  template <std::floating_point T>
  Attr(T value) : value_(static_cast<float>(value)) {}
  Attr(bool value) : value_(value) {}
  Attr(const char* value) : value_(std::string(value)) {}
  Attr(std::string value) : value_(std::move(value)) {}
  Attr(DType value) : value_(value) {}
  Attr(Shape value) : value_(std::move(value)) {}
  Attr(const Tensor& value) : value_(value.on_host().owned()) {}
  Attr(FunctionRef value) : value_(std::move(value)) {}
  Attr(OpaqueAttr value) : value_(std::move(value)) {}
  template <class T>
  Attr(const std::vector<T>& values)
      : value_(std::in_place_type<List>, values.begin(), values.end()) {}

  // Out of line, or every file that touches an attribute would compile them for each kind.
  Attr(const Attr& other);
  Attr(Attr&& other) noexcept;
  Attr& operator=(const Attr& other);
  Attr& operator=(Attr&& other) noexcept;
  ~Attr();

  const Variant& variant() const { return value_; }

  /// Null if the value is of another kind.
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&value_);
  }

  /// "an int", "a list" and so on, for messages.
  std::string_view kind() const;

  /// Floats and tensors compare by their bits.
  bool operator==(const Attr& other) const;
  std::size_t hash() const;

 private:
  Variant value_;
};

}  // namespace headrace
