#include <cstdio>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"

namespace headrace::cpu {
namespace {

/// The printf format that the node's attributes describe, for the dtype that values are widened to.
std::string printf_format(const Node& node, DType dtype) {
  constexpr std::int64_t kMostDigits = 1 << 16;
  const auto width = node.attr<std::int64_t>("width");
  const auto precision = node.attr<std::int64_t>("precision");
  const bool is_scientific = node.attr<bool>("scientific");
  const bool is_shortest = node.attr<bool>("shortest");
  const auto& fill = node.attr<std::string>("fill");
  const bool is_float = contains(kFloats | kHalves | kComplexes, dtype);
  if (!is_float && (is_scientific || is_shortest || precision >= 0))
    reject("scientific, shortest and precision do not apply to {}", to_string(dtype));
  if (is_scientific && is_shortest) reject("scientific and shortest cannot both be set");
  if (fill.size() > 1 || fill.find_first_not_of(" +-0#") != std::string::npos)
    reject("the fill is '{}', but must be one of ' ', '+', '-', '0' and '#'", fill);
  if (std::max(width, precision) > kMostDigits)
    reject("width and precision can be at most {}", kMostDigits);

  std::string format = "%" + fill;
  if (width > 0) format += std::to_string(width);
  if (precision >= 0) format += "." + std::to_string(precision);
  if (is_float) return format + (is_shortest ? "g" : is_scientific ? "e" : "f");
  return format + (contains(kUnsignedInts, dtype) ? "llu" : "lld");
}

template <class T>
std::string printed(const std::string& format, T value) {
  std::array<char, 64> brief{};
  const std::size_t size = std::snprintf(brief.data(), brief.size(), format.c_str(), value);
  if (size < brief.size()) return {brief.data(), size};
  std::string text(size, ' ');
  std::snprintf(text.data(), size + 1, format.c_str(), value);
  return text;
}

/// Outputs `print(value)` for each value of the input, cast to T.
template <class T, class Print>
Kernel print_each(Print print) {
  return [print = std::move(print)](KernelContext& context) {
    const Tensor& input = context.input(0);
    const Tensor wide = input.dtype() == kDTypeOf<T> ? input : cast(input, kDTypeOf<T>);
    Tensor& output = context.allocate_output(0, DType::kString, input.shape());
    const auto values = wide.values<T>();
    const auto texts = output.mutable_values<std::string>();
    context.parallel_for(input.size(), 100, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) texts[i] = print(values[i]);
    });
  };
}

Kernel make_as_string(const KernelSetup& setup) {
  const DType dtype = setup.node.inputs[0].dtype();
  if (!contains(kElementTypes, dtype)) fail_unsupported(dtype);
  const std::string format = printf_format(setup.node, dtype);
  if (dtype == DType::kBool)
    return print_each<bool>([](bool value) { return value ? "true" : "false"; });
  if (dtype == DType::kString) {
    return print_each<std::string>(
        [width = setup.node.attr<std::int64_t>("width"),
         is_left = setup.node.attr<std::string>("fill") == "-"](std::string text) {
          if (width > std::ssize(text))
            text.insert(is_left ? text.size() : 0, width - text.size(), ' ');
          return text;
        });
  }
  if (contains(kComplexes, dtype)) {
    return print_each<std::complex<double>>([format](std::complex<double> value) {
      return fmt::format("({},{})", printed(format, value.real()), printed(format, value.imag()));
    });
  }
  if (contains(kUnsignedInts, dtype)) {
    return print_each<std::uint64_t>(
        [format](unsigned long long value) { return printed(format, value); });
  }
  if (contains(kSignedInts, dtype)) {
    return print_each<std::int64_t>([format, is_plain = format == "%lld"](long long value) {
      return is_plain ? std::to_string(value) : printed(format, value);
    });
  }
  return print_each<double>([format](double value) { return printed(format, value); });
}

}  // namespace

void add_as_string_kernel(Device& device) { device.add("AsString", make_as_string); }

}  // namespace headrace::cpu
