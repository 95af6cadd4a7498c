#include "python/native/attrs.h"

#include <optional>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "core/process/float_mode.h"
#include "python/native/arrays.h"

namespace headrace::python {
namespace {

struct ToPython {
  template <class NumberOrString>
  nb::object operator()(const NumberOrString& value) const {
    return nb::cast(value);
  }
  nb::object operator()(const DType& value) const { return nb::cast(to_string(value)); }
  nb::object operator()(const Shape& value) const { return shape_to_python(value); }
  nb::object operator()(const Tensor& value) const { return to_numpy(value); }
  nb::object operator()(const FunctionRef& value) const { return nb::cast(value.name); }
  nb::object operator()(const OpaqueAttr& value) const {
    return nb::bytes(value.bytes.data(), value.bytes.size());
  }
  nb::object operator()(const Attr::List& values) const {
    nb::list list;
    for (const Attr& value : values) list.append(std::visit(*this, value.variant()));
    return list;
  }
};

Attr attr_from_python(nb::handle tagged) {
  const auto kind = nb::cast<std::string>(tagged[0]);
  const nb::object value = tagged[1];
  if (kind == "bool") return nb::cast<bool>(value);
  if (kind == "int") return nb::cast<std::int64_t>(value);
  if (kind == "float") return nb::cast<float>(value);
  if (kind == "bytes") return std::string(nb::bytes(value).c_str(), nb::len(value));
  if (kind == "dtype") return parse_dtype(nb::cast<std::string>(value)).value();
  if (kind == "function") return FunctionRef{nb::cast<std::string>(value)};
  if (kind == "shape") return shape_from_python(value);
  if (kind == "tensor") return borrow_tensor(value, DType::kUnknown, "the value").tensor;
  Attr::List list;
  for (const nb::handle item : value) list.push_back(attr_from_python(item));
  return list;
}

/// Replaces a string, or each of a list, by `convert(string)`.
template <class Convert>
void convert_names(Attr& attr, const Convert& convert) {
  if (const auto* name = attr.get_if<std::string>()) {
    attr = Attr(convert(*name));
  } else if (const auto* items = attr.get_if<Attr::List>()) {
    Attr::List converted = *items;
    for (Attr& item : converted) convert_names(item, convert);
    attr = converted;
  }
}

}  // namespace

Attrs attrs_from_python(const nb::dict& attrs, const OpDef& def) {
  Attrs converted = attrs_from_python(attrs);
  const auto convert = [&](const std::string& name, const auto& from_text) {
    if (const auto found = converted.find(name); found != converted.end())
      convert_names(found->second, from_text);
  };
  for (const std::string& name : def.function_attrs)
    convert(name, [](const std::string& text) { return FunctionRef{text}; });
  for (const ArgDef& input : def.inputs) {
    convert(input.type_attr, [](const std::string& text) {
      const std::optional<DType> dtype = parse_dtype(text);
      return dtype ? Attr(*dtype) : Attr(text);
    });
  }
  return converted;
}

Shape shape_from_python(nb::handle dims) {
  if (dims.is_none()) return Shape::unknown();
  Shape shape;
  for (const auto dim : nb::cast<std::vector<std::optional<std::int64_t>>>(dims))
    shape.push_back(dim.value_or(kUnknownDim));
  return shape;
}

nb::object shape_to_python(const Shape& shape) {
  if (!shape.has_rank()) return nb::none();
  nb::list dims;
  for (const std::int64_t dim : shape) dims.append(dim < 0 ? nb::none() : nb::cast(dim));
  return nb::tuple(dims);
}

nb::dict attrs_to_python(const Attrs& attrs) {
  nb::dict dict;
  for (const auto& [name, value] : attrs)
    dict[nb::cast(name)] = std::visit(ToPython(), value.variant());
  return dict;
}

Attrs attrs_from_python(const nb::dict& attrs) {
  const DefaultFloatMode float_mode;
  Attrs converted;
  for (const auto [name, tagged] : attrs)
    converted.emplace(nb::cast<std::string>(name), attr_from_python(tagged));
  return converted;
}

}  // namespace headrace::python
