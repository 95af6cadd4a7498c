#include "formats/hr/hr_values.h"

#include <bit>

#include "core/dispatch.h"

namespace headrace {
namespace {

Attr read_value(Scanner& scanner, Allowance& allowance, int depth);

template <class T>
T float_from(std::string_view word, Scanner& scanner) {
  constexpr int kHex = 16;
  if (word == "nan" && scanner.take(':')) {
    return std::bit_cast<T>(parse_number<FloatBits<T>>(scanner.word(), kHex));
  }
  return static_cast<T>(parse_number<Widened<T>>(word));
}

template <class T>
T read_element(Scanner& scanner) {
  if constexpr (std::is_same_v<T, std::string>) {
    return scanner.string();
  } else if constexpr (std::is_same_v<T, bool>) {
    const std::string_view word = scanner.word();
    if (word != "true" && word != "false") reject("'{}' is not true or false", word);
    return word == "true";
  } else if constexpr (kIsComplex<T>) {
    scanner.expect('(');
    const auto real = read_element<typename T::value_type>(scanner);
    scanner.expect(',');
    const auto imaginary = read_element<typename T::value_type>(scanner);
    scanner.expect(')');
    return {real, imaginary};
  } else if constexpr (std::is_integral_v<T>) {
    return parse_number<T>(scanner.word());
  } else {
    return float_from<T>(scanner.word(), scanner);
  }
}

Shape scan_shape(Scanner& scanner) {
  scanner.expect('<');
  if (scanner.take('*')) {
    scanner.expect('>');
    return Shape::unknown();
  }
  Shape shape;
  scanner.items_until('>', [&] {
    shape.push_back(scanner.take('?') ? kUnknownDim : parse_number<std::int64_t>(scanner.word()));
    if (shape.back() < kUnknownDim) reject("{} is not the size of an axis", shape.back());
  });
  return shape;
}

/// One value stands for all.
Tensor scan_tensor(Scanner& scanner, DType dtype, Allowance& allowance) {
  const Shape shape = scan_shape(scanner);
  scanner.expect('[');
  Tensor given;
  dispatch(kElementTypes, unquantized(dtype), [&]<class T>() {
    std::vector<T> values;
    scanner.items_until(']', [&] { values.push_back(read_element<T>(scanner)); });
    given = cast(Tensor::of(values), dtype);
  });
  if (shape.num_elements() == 0 && given.size() == 1) return {dtype, shape};
  if (given.size() != 1 && given.size() < shape.num_elements())
    reject("a tensor of shape {} has {} values", to_string(shape), given.size());
  return allowance.fill(given, shape);
}

void read_attr(Scanner& scanner, const std::string& name, Attrs& attrs, Allowance& allowance,
               int depth) {
  try {
    if (!attrs.emplace(name, read_value(scanner, allowance, depth)).second)
      reject("it is given twice");
  } catch (...) {
    rethrow_in(fmt::format("attribute '{}'", name));
  }
}

FunctionRef read_function(Scanner& scanner, Allowance& allowance, int depth) {
  FunctionRef function{scanner.name()};
  if (!scanner.touches('{')) return function;
  for (scanner.expect('{'); !scanner.take('}');) {
    const std::string name = scanner.name();
    scanner.expect('=');
    read_attr(scanner, name, function.attrs, allowance, depth + 1);
  }
  return function;
}

Attr read_word_value(Scanner& scanner, Allowance& allowance) {
  const std::string_view word = scanner.word();
  if (word == "true" || word == "false") return word == "true";
  if (word == "opaque") return OpaqueAttr{scanner.string()};
  if (word.find_first_not_of("+-0123456789") == std::string_view::npos)
    return parse_number<std::int64_t>(word);
  if (word.find_first_of("+-.0123456789") == 0 || word == "inf" || word == "nan")
    return float_from<float>(word, scanner);
  if (const auto dtype = parse_dtype(word))
    return scanner.touches('<') ? Attr(scan_tensor(scanner, *dtype, allowance)) : Attr(*dtype);
  std::vector<std::string> dtypes;
  for (int i = 1; i <= static_cast<int>(DType::kUInt64); ++i)
    dtypes.push_back(to_string(static_cast<DType>(i)));
  reject("'{}' is not a number, a bool or a dtype, and a string needs quotes{}", word,
         did_you_mean(word, dtypes, 2));
}

Attr read_value(Scanner& scanner, Allowance& allowance, int depth) {
  check_attr_nesting(depth);
  if (scanner.peek() == '"') return scanner.string();
  if (scanner.peek() == '<') return scan_shape(scanner);
  if (scanner.take('@')) return read_function(scanner, allowance, depth);
  if (!scanner.take('[')) return read_word_value(scanner, allowance);
  Attr::List list;
  scanner.items_until(']', [&] { list.push_back(read_value(scanner, allowance, depth + 1)); });
  return list;
}

}  // namespace

void read_hr_attr(Scanner& scanner, const std::string& name, Attrs& attrs, Allowance& allowance) {
  read_attr(scanner, name, attrs, allowance, 0);
}

}  // namespace headrace
