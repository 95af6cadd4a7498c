#include "formats/onnx/tensors.h"

#include <cstring>

#include "core/dispatch.h"
#include "core/elements.h"
#include "formats/onnx/dtypes.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::onnx {
namespace {

template <class Repeated>
Shape listed_dims(const Repeated& dims) {
  return filled_shape(Dims(std::span(dims.data(), dims.size())));
}

template <class Repeated>
Tensor listed_values(const Repeated& values) {
  Tensor tensor(kDTypeOf<typename Repeated::value_type>, {values.size()});
  std::ranges::copy(values, tensor.mutable_values<typename Repeated::value_type>().begin());
  return tensor;
}

Tensor from_bytes(const void* data, std::size_t bytes, DType dtype) {
  if (bytes % size_of(dtype) != 0)
    reject("{} bytes are no whole number of {}", bytes, to_string(dtype));
  Tensor tensor(dtype, {static_cast<std::int64_t>(bytes / size_of(dtype))});
  if (bytes > 0) std::memcpy(tensor.mutable_data(), data, bytes);
  return tensor;
}

/// The values that the message itself holds, as a vector.
Tensor held_values(const proto::Tensor& message, DType dtype) {
  if (dtype == DType::kString) return listed_values(message.string_data());
  if (message.has_raw_data())
    return from_bytes(message.raw_data().data(), message.raw_data().size(), dtype);
  const auto same_bits = [&](const Tensor& values) {
    return from_bytes(values.data(), values.byte_size(), dtype);
  };
  switch (dtype) {
    case DType::kFloat32:
    case DType::kComplex64:
      return same_bits(listed_values(message.float_data()));
    case DType::kFloat64:
    case DType::kComplex128:
      return same_bits(listed_values(message.double_data()));
    case DType::kFloat16:
    case DType::kBFloat16:
      return same_bits(cast(listed_values(message.int32_data()), DType::kUInt16));
    case DType::kInt64:
      return listed_values(message.int64_data());
    case DType::kUInt32:
    case DType::kUInt64:
      return cast(listed_values(message.uint64_data()), dtype);
    default:
      return cast(listed_values(message.int32_data()), dtype);
  }
}

}  // namespace

Tensor read_tensor(const proto::Tensor& message, ExternalData& external) {
  const DType dtype = supported_dtype(message.data_type());
  const Shape shape = listed_dims(message.dims());
  if (message.has_segment()) fail(ErrorCode::kUnimplemented, "a tensor in segments");
  const bool is_external = message.data_location() == 1;
  if (is_external && dtype == DType::kString) reject("strings cannot be external data");
  // Any byte but 0 is true, and a bool must be 1.
  const DType stored = dtype == DType::kBool ? DType::kUInt8 : dtype;
  const Tensor values =
      is_external ? external.read(message, stored, shape) : held_values(message, stored);
  if (values.size() != shape.num_elements())
    reject("a tensor of shape {} has {} values", to_string(shape), values.size());
  return (stored == dtype ? values : cast(values, dtype)).reshaped(shape);
}

Tensor read_sparse_tensor(const proto::SparseTensor& message, ExternalData& external,
                          Allowance& allowance) {
  const Tensor values = read_tensor(message.values(), external);
  const Tensor indices = read_tensor(message.indices(), external);
  const DType dtype = values.dtype();
  const Shape shape = listed_dims(message.dims());
  // An index is a position in the flat tensor, or a row of coordinates.
  const Shape limits = indices.rank() == 2 ? shape : Shape{shape.num_elements()};
  if (indices.size() != values.size() * limits.rank())
    reject("indices of shape {} do not fit {} values", to_string(indices.shape()), values.size());
  Tensor dense = allowance.fill(Tensor(dtype, {0}), shape);
  const std::int64_t* index = indices.values<std::int64_t>().data();
  for (std::int64_t i = 0; i < values.size(); ++i) {
    std::int64_t place = 0;
    for (const std::int64_t limit : limits) {
      if (*index < 0 || *index >= limit) reject("index {} is not in [0, {})", *index, limit);
      place = place * limit + *index++;
    }
    copy_elements(dtype, element_at(values.data(), dtype, i),
                  element_at(dense.mutable_data(), dtype, place), 1);
  }
  return dense;
}

void describe_tensor(const Tensor& tensor, proto::Tensor& message) {
  message.set_data_type(number_of(tensor.dtype()));
  for (const std::int64_t dim : tensor.shape()) message.add_dims(dim);
}

void write_tensor(const Tensor& tensor, proto::Tensor& message) {
  describe_tensor(tensor, message);
  if (tensor.dtype() != DType::kString)
    return message.set_raw_data(tensor.data(), tensor.byte_size());
  for (const std::string& text : tensor.values<std::string>()) message.add_string_data(text);
}

Interface::Entry read_value_info(const proto::ValueInfo& message) {
  const proto::Type::OfTensor& type = message.type().tensor_type();
  Interface::Entry entry{message.name(), {dtype_of(type.elem_type())}};
  if (!type.has_shape()) return entry;
  entry.type.shape = {};
  for (const proto::Shape::Dim& dim : type.shape().dim()) {
    entry.type.shape.push_back(dim.has_value() && dim.value() >= 0 ? dim.value() : kUnknownDim);
    entry.axis_names.push_back(dim.name());
  }
  if (std::ranges::all_of(entry.axis_names, &std::string::empty)) entry.axis_names.clear();
  return entry;
}

void write_value_info(const Interface::Entry& entry, proto::ValueInfo& message) {
  message.set_name(entry.name);
  proto::Type::OfTensor& type = *message.mutable_type()->mutable_tensor_type();
  type.set_elem_type(number_of(entry.type.dtype));
  const Shape& shape = entry.type.shape;
  if (shape.has_rank()) type.mutable_shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    proto::Shape::Dim& dim = *type.mutable_shape()->add_dim();
    if (shape[axis] >= 0) {
      dim.set_value(shape[axis]);
    } else if (std::ssize(entry.axis_names) == shape.rank() && !entry.axis_names[axis].empty()) {
      dim.set_name(entry.axis_names[axis]);
    }
  }
}

}  // namespace headrace::onnx
