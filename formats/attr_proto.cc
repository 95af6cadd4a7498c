#include "formats/attr_proto.h"

#include "core/dispatch.h"

namespace headrace {
namespace {

bool is_readable(const proto::Tensor& tensor) {
  return contains(kElementTypes, read_dtype(tensor.dtype()));
}

FunctionRef read_function(const proto::FunctionName& message) {
  return {message.name(), read_attrs(message.attr())};
}

Attr::List read_list(const proto::AttrValue::List& message) {
  Attr::List list(message.s().begin(), message.s().end());
  list.insert(list.end(), message.i().begin(), message.i().end());
  list.insert(list.end(), message.f().begin(), message.f().end());
  list.insert(list.end(), message.b().begin(), message.b().end());
  for (const int dtype : message.type()) list.emplace_back(read_dtype(dtype));
  for (const auto& shape : message.shape()) list.emplace_back(read_shape(shape));
  for (const auto& tensor : message.tensor()) list.emplace_back(read_tensor(tensor));
  for (const auto& function : message.func()) list.emplace_back(read_function(function));
  return list;
}

Attr read_attr(const proto::AttrValue& message) {
  if (message.has_s()) return message.s();
  if (message.has_i()) return message.i();
  if (message.has_f()) return message.f();
  if (message.has_b()) return message.b();
  if (message.has_type()) return read_dtype(message.type());
  if (message.has_shape()) return read_shape(message.shape());
  if (message.has_func()) return read_function(message.func());
  if (message.has_tensor() && is_readable(message.tensor())) return read_tensor(message.tensor());
  // Early TensorFlow wrote an empty list as no value at all.
  if (message.has_tensor() || message.has_placeholder() ||
      !std::ranges::all_of(message.list().tensor(), is_readable)) {
    return OpaqueAttr{message.SerializeAsString()};
  }
  return read_list(message.list());
}

void write_attr(const Attr& attr, proto::AttrValue& message);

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
  void operator()(const Tensor& value) const { write_tensor(value, *message.mutable_tensor()); }
  void operator()(const FunctionRef& value) const {
    message.mutable_func()->set_name(value.name);
    write_attrs(value.attrs, *message.mutable_func()->mutable_attr());
  }
  void operator()(const OpaqueAttr& value) const {
    if (!message.ParseFromString(value.bytes)) reject("an opaque value is not an AttrValue");
  }
  void operator()(const Attr::List& values) const {
    proto::AttrValue::List& list = *message.mutable_list();
    for (const Attr& value : values) {
      proto::AttrValue item;
      write_attr(value, item);
      append(std::move(item), list);
    }
  }
  proto::AttrValue& message;
};

void write_attr(const Attr& attr, proto::AttrValue& message) {
  std::visit(Writer{message}, attr.variant());
}

}  // namespace

DType read_dtype(int dtype) {
  if (!std::in_range<std::uint8_t>(dtype)) reject("{} is not a dtype", dtype);
  return static_cast<DType>(dtype);
}

Attrs read_attrs(const AttrEntries& entries) {
  Attrs attrs;
  for (const proto::AttrEntry& entry : entries) {
    try {
      attrs.insert_or_assign(entry.key(), read_attr(entry.value()));
    } catch (...) {
      rethrow_in(fmt::format("attribute '{}'", entry.key()));
    }
  }
  return attrs;
}

void write_attrs(const Attrs& attrs, AttrEntries& entries) {
  for (const auto& [name, value] : attrs) {
    proto::AttrEntry& entry = *entries.Add();
    entry.set_key(name);
    write_attr(value, *entry.mutable_value());
  }
}

}  // namespace headrace
