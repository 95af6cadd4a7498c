#include <bit>

#include <boost/container_hash/hash.hpp>

#include <headrace/attr.h>

namespace headrace {
namespace {

struct Hasher {
  template <class T>
  std::size_t operator()(const T& value) const {
    return std::hash<T>()(value);
  }
  std::size_t operator()(const Shape& shape) const {
    return boost::hash_range(shape.begin(), shape.end());
  }
  std::size_t operator()(const Tensor& tensor) const {
    std::size_t seed = (*this)(tensor.shape());
    if (tensor.dtype() == DType::kString) {
      for (const std::string& text : tensor.values<std::string>()) boost::hash_combine(seed, text);
      return seed;
    }
    // The start tells weights apart, without a pass over all of them.
    constexpr std::size_t kHashedBytes = 4096;
    return seed ^ (*this)(std::string_view(static_cast<const char*>(tensor.data()),
                                           std::min(tensor.byte_size(), kHashedBytes)));
  }
  std::size_t operator()(const FunctionRef& function) const { return (*this)(function.name); }
  std::size_t operator()(const OpaqueAttr& opaque) const { return (*this)(opaque.bytes); }
  std::size_t operator()(const Attr::List& list) const {
    std::size_t seed = 0;
    for (const Attr& item : list) boost::hash_combine(seed, item.hash());
    return seed;
  }
};

}  // namespace

bool FunctionRef::operator==(const FunctionRef& other) const = default;

Attr::Attr(const Attr& other) = default;
Attr::Attr(Attr&& other) noexcept = default;
Attr& Attr::operator=(const Attr& other) = default;
Attr& Attr::operator=(Attr&& other) noexcept = default;
Attr::~Attr() = default;

std::string_view Attr::kind() const {
  constexpr std::array<std::string_view, std::variant_size_v<Variant>> kKinds = {
      "an int",   "a float",    "a bool",
      "a string", "a dtype",    "a shape",
      "a tensor", "a function", "a value of an unsupported type",
      "a list"};
  return kKinds[value_.index()];
}

bool Attr::operator==(const Attr& other) const {
  const auto* a = get_if<float>();
  const auto* b = other.get_if<float>();
  if (a && b) return std::bit_cast<std::uint32_t>(*a) == std::bit_cast<std::uint32_t>(*b);
  return value_ == other.value_;
}

std::size_t Attr::hash() const { return std::visit(Hasher(), value_); }

}  // namespace headrace
