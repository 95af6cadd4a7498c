#include "formats/graph_def/attr_proto.h"

#include "core/dispatch.h"

namespace headrace {
namespace {

bool is_readable(const proto::Tensor& tensor) {
  return contains(kElementTypes, unquantized(read_dtype(tensor.dtype())));
}

Attrs read_nested_attrs(const AttrEntries& entries, Allowance& allowance, int depth);

FunctionRef read_function(const proto::FunctionName& message, Allowance& allowance, int depth) {
  return {message.name(), read_nested_attrs(message.attr(), allowance, depth + 1)};
}

Attr::List read_list(const proto::AttrValue::List& message, Allowance& allowance, int depth) {
  Attr::List list(message.s().begin(), message.s().end());
  list.insert(list.end(), message.i().begin(), message.i().end());
  list.insert(list.end(), message.f().begin(), message.f().end());
  list.insert(list.end(), message.b().begin(), message.b().end());
  for (const int dtype : message.type()) list.emplace_back(read_dtype(dtype));
  for (const auto& shape : message.shape()) list.emplace_back(read_shape(shape));
  for (const auto& tensor : message.tensor()) list.emplace_back(read_tensor(tensor, allowance));
  for (const auto& function : message.func())
    list.emplace_back(read_function(function, allowance, depth + 1));
  if (!list.empty()) check_attr_nesting(depth + 1);
  return list;
}

Attr read_attr(const proto::AttrValue& message, Allowance& allowance, int depth) {
  check_attr_nesting(depth);
  if (message.has_s()) return message.s();
  if (message.has_i()) return message.i();
  if (message.has_f()) return message.f();
  if (message.has_b()) return message.b();
  if (message.has_type()) return read_dtype(message.type());
  if (message.has_shape()) return read_shape(message.shape());
  if (message.has_func()) return read_function(message.func(), allowance, depth);
  if (message.has_tensor() && is_readable(message.tensor()))
    return read_tensor(message.tensor(), allowance);
  if (message.has_tensor() || message.has_placeholder() ||
      !std::ranges::all_of(message.list().tensor(), is_readable)) {
    return OpaqueAttr{message.SerializeAsString()};
  }
  // Early TensorFlow wrote an empty list as no value at all.
  return read_list(message.list(), allowance, depth);
}

Attrs read_nested_attrs(const AttrEntries& entries, Allowance& allowance, int depth) {
  Attrs attrs;
  for (const proto::AttrEntry& entry : entries) {
    try {
      attrs.insert_or_assign(entry.key(), read_attr(entry.value(), allowance, depth));
    } catch (...) {
      rethrow_in(fmt::format("attribute '{}'", entry.key()));
    }
  }
  return attrs;
}

/// Moves a single value to the end of the list's field for its kind.
void append(proto::AttrValue item, proto::AttrValue::List& list) {
  if (item.has_s()) return list.add_s(item.s());
  if (item.has_i()) return list.add_i(item.i());
  if (item.has_f()) return list.add_f(item.f());
  if (item.has_b()) return list.add_b(item.b());
  if (item.has_type()) return list.add_type(item.type());
  if (item.has_shape()) return list.add_shape()->Swap(item.mutable_shape());
  if (item.has_tensor()) return list.add_tensor()->Swap(item.mutable_tensor());
  if (item.has_func()) return list.add_func()->Swap(item.mutable_func());
  reject("a GraphDef cannot hold a list inside a list");
}

struct Writer {
  void operator()(const std::string& value) const { message.set_s(value); }
  void operator()(std::int64_t value) const { message.set_i(value); }
  void operator()(float value) const { message.set_f(value); }
  void operator()(bool value) const { message.set_b(value); }
  void operator()(DType value) const { message.set_type(static_cast<proto::DataType>(value)); }
  void operator()(const Shape& value) const { write_shape(value, *message.mutable_shape()); }
  void operator()(const Tensor& value) const {
    write_tensor(value, *message.mutable_tensor(), allowance);
  }
  void operator()(const FunctionRef& value) const {
    message.mutable_func()->set_name(value.name);
    write_attrs(value.attrs, *message.mutable_func()->mutable_attr(), allowance);
  }
  void operator()(const OpaqueAttr& value) const {
    if (!message.ParseFromString(value.bytes)) reject("an opaque value is not an AttrValue");
  }
  void operator()(const Attr::List& values) const {
    proto::AttrValue::List& list = *message.mutable_list();
    for (const Attr& value : values) {
      proto::AttrValue item;
      std::visit(Writer{item, allowance}, value.variant());
      append(std::move(item), list);
    }
  }
  proto::AttrValue& message;
  Allowance& allowance;
};

}  // namespace

DType read_dtype(int dtype) {
  if (!std::in_range<std::uint8_t>(dtype)) reject("{} is not a dtype", dtype);
  return static_cast<DType>(dtype);
}

Attrs read_attrs(const AttrEntries& entries, Allowance& allowance) {
  return read_nested_attrs(entries, allowance, 0);
}

void write_attrs(const Attrs& attrs, AttrEntries& entries, Allowance& allowance) {
  for (const auto& [name, value] : attrs) {
    proto::AttrEntry& entry = *entries.Add();
    entry.set_key(name);
    std::visit(Writer{*entry.mutable_value(), allowance}, value.variant());
  }
}

}  // namespace headrace
