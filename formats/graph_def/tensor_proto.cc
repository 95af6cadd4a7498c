#include <google/protobuf/io/coded_stream.h>

#include "core/dispatch.h"
#include "formats/graph_def/attr_proto.h"

namespace headrace {
namespace {

/// The repeated field that holds values of type T; two entries each for a complex number.
template <class T>
auto& field_for(proto::Tensor& message) {
  // clang-format off
  if constexpr (std::is_same_v<T, float>) return *message.mutable_float_val();
  else if constexpr (std::is_same_v<T, double>) return *message.mutable_double_val();
  else if constexpr (std::is_same_v<T, std::complex<float>>) return *message.mutable_scomplex_val();
  else if constexpr (std::is_same_v<T, std::complex<double>>) return *message.mutable_dcomplex_val();
  else if constexpr (std::is_same_v<T, std::int64_t>) return *message.mutable_int64_val();
  else if constexpr (std::is_same_v<T, std::uint32_t>) return *message.mutable_uint32_val();
  else if constexpr (std::is_same_v<T, std::uint64_t>) return *message.mutable_uint64_val();
  else if constexpr (std::is_same_v<T, bool>) return *message.mutable_bool_val();
  else if constexpr (std::is_same_v<T, std::string>) return *message.mutable_string_val();
  else if constexpr (kIsHalf<T>) return *message.mutable_half_val();
  else return *message.mutable_int_val();
  // clang-format on
}

template <class T, class Field>
Tensor read_field(const Field& field) {
  Tensor tensor(kDTypeOf<T>, {field.size() / (kIsComplex<T> ? 2 : 1)});
  const std::span<T> values = tensor.mutable_values<T>();
  for (int i = 0; i < tensor.size(); ++i) {
    if constexpr (kIsComplex<T>) {
      values[i] = {field[2 * i], field[2 * i + 1]};
    } else if constexpr (kIsHalf<T>) {
      values[i].bits = static_cast<std::uint16_t>(field[i]);
    } else {
      values[i] = static_cast<T>(field[i]);
    }
  }
  return tensor;
}

template <class T, class Field>
void write_field(std::span<const T> values, Field& field) {
  for (const T& value : values) {
    if constexpr (kIsComplex<T>) {
      field.Add(value.real());
      field.Add(value.imag());
    } else if constexpr (kIsHalf<T>) {
      field.Add(value.bits);
    } else {
      field.Add(typename Field::value_type(value));
    }
  }
}

/// All the lengths as varints, then all the bytes.
Tensor read_packed_strings(const std::string& content, const Shape& shape) {
  constexpr const char* kCutOff = "the tensor_content of a string tensor is cut off";
  if (shape.num_elements() > std::ssize(content)) reject(kCutOff);
  Tensor tensor(DType::kString, shape);
  const std::span strings = tensor.mutable_values<std::string>();
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const std::uint8_t*>(content.data()), static_cast<int>(content.size()));
  std::vector<int> lengths(strings.size());
  bool is_whole = true;
  for (int& length : lengths) is_whole = is_whole && stream.ReadVarintSizeAsInt(&length);
  for (std::size_t i = 0; i < strings.size(); ++i)
    is_whole = is_whole && stream.ReadString(&strings[i], lengths[i]);
  if (!is_whole) reject(kCutOff);
  return tensor;
}

}  // namespace

Shape read_shape(const proto::TensorShape& message) {
  if (message.unknown_rank()) return Shape::unknown();
  Shape shape;
  for (const auto& dim : message.dim()) shape.push_back(std::max(dim.size(), kUnknownDim));
  return shape;
}

void write_shape(const Shape& shape, proto::TensorShape& message) {
  message.set_unknown_rank(!shape.has_rank());
  for (const std::int64_t dim : shape) message.add_dim()->set_size(dim);
}

Tensor read_tensor(const proto::Tensor& message, Allowance& allowance) {
  const DType dtype = read_dtype(message.dtype());
  const Shape shape = read_shape(message.tensor_shape());
  const std::string& content = message.tensor_content();
  if (!content.empty()) {
    if (dtype == DType::kString) return read_packed_strings(content, shape);
    const Tensor view =
        Tensor::view(dtype == DType::kBool ? DType::kUInt8 : dtype, shape, content.data());
    if (view.byte_size() != content.size()) {
      reject("a {}{} tensor has {} bytes of content", to_string(dtype), to_string(shape),
             content.size());
    }
    return cast(view, dtype).owned();
  }
  Tensor given;
  dispatch(kElementTypes, unquantized(dtype), [&]<class T>() {
    // Getting at a repeated field for writing changes nothing, and saves listing them twice.
    given = read_field<T>(field_for<T>(const_cast<proto::Tensor&>(message)));
  });
  return allowance.fill(cast(given, dtype), shape);
}

void write_tensor(const Tensor& tensor, proto::Tensor& message, Allowance& allowance) {
  constexpr std::int64_t kMostListed = 16;  // more are not for reading anyway
  message.set_dtype(static_cast<proto::DataType>(tensor.dtype()));
  write_shape(tensor.shape(), *message.mutable_tensor_shape());
  const std::int64_t count = allowance.try_to_shorten(tensor) ? 1 : tensor.size();
  const Tensor plain = cast(tensor, unquantized(tensor.dtype()));
  dispatch(kElementTypes, plain.dtype(), [&]<class T>() {
    const std::span<const T> values = plain.values<T>().first(count);
    bool has_nan = false;  // whose sign and payload the text form would lose
    if constexpr (!kIsHalf<T>)
      has_nan = std::ranges::any_of(values, [](const T& value) { return value != value; });
    if (is_plain(tensor.dtype()) &&
        (count > kMostListed || (has_nan && tensor.size() <= kMostListed))) {
      message.set_tensor_content(tensor.data(), tensor.byte_size());
    } else {
      write_field(values, field_for<T>(message));
    }
  });
}

}  // namespace headrace
