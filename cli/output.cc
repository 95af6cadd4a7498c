#include "cli/output.h"

#include <cmath>

#include "core/dispatch.h"

namespace headrace::cli {
namespace {

template <class T>
Json element_json(const T& value) {
  if constexpr (kIsComplex<T>) {
    return Json::array({element_json(value.real()), element_json(value.imag())});
  } else if constexpr (std::is_floating_point_v<Widened<T>>) {
    const double wide = static_cast<Widened<T>>(value);
    if (std::isnan(wide)) return "nan";
    return std::isinf(wide) ? Json(wide > 0 ? "inf" : "-inf") : Json(wide);
  } else {
    return value;
  }
}

}  // namespace

void print_json(const Json& json) { fmt::print("{}", json_text(json)); }

void print_table(const workbench::Table& table) {
  std::vector<std::size_t> widths(table[0].size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    fmt::print("{:<{}}", row[0], widths[0]);
    for (std::size_t i = 1; i < row.size(); ++i) fmt::print("  {:>{}}", row[i], widths[i]);
    fmt::print("\n");
  }
  fmt::print("\n");
}

Json type_json(const Type& type) {
  Json shape = type.shape.has_rank() ? Json::array() : Json();
  for (const std::int64_t dim : type.shape) shape.push_back(dim < 0 ? Json() : Json(dim));
  return {{"dtype", to_string(type.dtype)}, {"shape", shape}};
}

Json values_json(const Tensor& tensor) {
  if (is_handle(tensor.dtype())) return nullptr;
  Json values = Json::array();
  const Tensor plain = cast(tensor, unquantized(tensor.dtype()));
  dispatch(kElementTypes, plain.dtype(), [&]<class T>() {
    for (const T& value : plain.values<T>()) values.push_back(element_json(value));
  });
  return values;
}

void print_diagnostic(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void warn_if_unsettled(const PassReport& report) {
  if (report.converged) return;
  print_diagnostic(
      "headrace: warning: a repeat(...) was still changing the graph when it was stopped\n");
}

}  // namespace headrace::cli
