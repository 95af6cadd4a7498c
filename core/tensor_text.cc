#include "core/tensor_text.h"

#include <fmt/ranges.h>

#include <headrace/tensor.h>

#include "core/dispatch.h"

namespace headrace {
namespace {

template <class T>
std::string element_text(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return headrace::quoted(value);
  } else if constexpr (kIsComplex<T>) {
    return fmt::format("{}{:+}j", value.real(), value.imag());
  } else {
    return fmt::to_string(static_cast<Widened<T>>(value));
  }
}

}  // namespace

std::string quoted(std::string_view bytes) {
  std::string text = "\"";
  for (const char c : bytes) {
    if (c == '"' || c == '\\') text += '\\';
    if (c >= ' ' && c <= '~') {
      text += c;
    } else {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return text + '"';
}

std::string to_string(const Tensor& tensor, std::int64_t max_elements) {
  if (tensor.is_on_device()) return to_string(tensor.on_host(), max_elements);
  std::string text = to_string(tensor.dtype()) + to_string(tensor.shape());
  if (!contains(kElementTypes, unquantized(tensor.dtype()))) return text;
  const Tensor plain = cast(tensor, unquantized(tensor.dtype()));
  std::vector<std::string> shown;
  dispatch(kElementTypes, plain.dtype(), [&]<class T>() {
    for (const T& value : plain.values<T>().first(std::min(tensor.size(), max_elements))) {
      shown.push_back(element_text(value));
    }
  });
  if (tensor.size() > max_elements) shown.emplace_back("...");
  return fmt::format("{} {{{}}}", text, fmt::join(shown, ", "));
}

}  // namespace headrace
