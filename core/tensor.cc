#include <atomic>
#include <cstring>
#include <memory>

#include <headrace/tensor.h>

#include "core/block_pool.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "core/ownership.h"

namespace headrace {

/// The head of a pooled block; the elements follow it.
struct alignas(kBlockAlignment) Tensor::Buffer {
  std::atomic<std::int64_t> owners;
  std::size_t block_bytes;
  bool holds_owner = false;  // a Handle to the elements' owner follows, in their place
};

void Tensor::describe(DType dtype, const Shape& shape) {
  if (size_of(dtype) == 0) fail_unsupported(dtype);
  size_ = shape.num_elements();
  if (size_ < 0) reject("a tensor cannot have the shape {}", to_string(shape));
  constexpr std::int64_t kMaxElements = std::int64_t{1} << 48;  // keeps byte counts from overflow
  // The other axes of an empty tensor still make strides and offsets.
  std::int64_t extent = size_ == 0 ? 1 : size_;
  for (int axis = 0; size_ == 0 && axis < shape.rank(); ++axis)
    extent *= std::max<std::int64_t>(1, shape[axis]);
  if (extent > kMaxElements)
    fail(ErrorCode::kResourceExhausted, "shape {} has too many elements", to_string(shape));
  dtype_ = dtype;
  shape_ = shape;
}

void Tensor::allocate(DType dtype, const Shape& shape) {
  describe(dtype, shape);
  const std::size_t bytes = byte_size();
  if (is_plain(dtype) && bytes <= storage_.bytes.size()) return;
  const std::size_t block_bytes = sizeof(Buffer) + bytes;
  storage_.buffer = new (acquire_block(block_bytes)) Buffer{1, block_bytes};
  void* elements = storage_.buffer + 1;
  storage_.data = elements;
  if (dtype == DType::kString) {
    std::uninitialized_default_construct_n(static_cast<std::string*>(elements), size_);
  } else if (is_handle(dtype)) {
    std::uninitialized_default_construct_n(static_cast<Handle*>(elements), size_);
  }
}

void Tensor::retain() const { storage_.buffer->owners.fetch_add(1, std::memory_order_relaxed); }

void Tensor::release() const noexcept {
  Buffer* buffer = storage_.buffer;
  if (!is_sole_owner() && buffer->owners.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  void* elements = buffer + 1;
  if (buffer->holds_owner) {
    std::destroy_at(static_cast<Handle*>(elements));
  } else if (dtype_ == DType::kString) {
    std::destroy_n(static_cast<std::string*>(elements), size_);
  } else if (is_handle(dtype_)) {
    std::destroy_n(static_cast<Handle*>(elements), size_);
  }
  release_block(buffer, buffer->block_bytes);
}

bool Tensor::is_sole_owner() const {
  if (!storage_.buffer) return !storage_.data;
  if (storage_.buffer->holds_owner && !is_on_device()) return false;
  return storage_.buffer->owners.load(std::memory_order_acquire) == 1;
}

void Tensor::unshare() {
  Tensor copy(dtype_, shape_);
  void* elements = const_cast<void*>(copy.data());
  is_on_device() ? device_memory()->copy_to_host(data(), elements, byte_size())
                 : copy_elements(dtype_, data(), elements, size_);
  *this = std::move(copy);
}

Tensor Tensor::zeros(DType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  if (is_plain(dtype)) std::memset(tensor.mutable_data(), 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::holding(DType dtype, Handle handle) {
  if (!is_handle(dtype)) reject("a {} tensor cannot hold a handle", to_string(dtype));
  Tensor tensor(dtype, {});
  *static_cast<Handle*>(tensor.mutable_data()) = std::move(handle);
  return tensor;
}

Tensor Tensor::view(DType dtype, const Shape& shape, const void* data) {
  Tensor tensor;
  tensor.describe(dtype, shape);
  tensor.storage_.data = data;
  return tensor;
}

Tensor Tensor::on_device(DType dtype, const Shape& shape, const void* data,
                         std::shared_ptr<DeviceMemory> memory) {
  if (!is_plain(dtype) || !memory)
    reject("a tensor on a device needs numbers, and memory for them");
  DeviceMemory* const device = memory.get();
  Tensor tensor = Ownership::shared_with(std::move(memory), dtype, shape, data);
  tensor.storage_.device = device;
  return tensor;
}

Tensor Ownership::shared_with(Handle owner, DType dtype, const Shape& shape, const void* data) {
  Tensor tensor = Tensor::view(dtype, shape, data);
  constexpr std::size_t kBlockBytes = sizeof(Tensor::Buffer) + sizeof(Handle);
  tensor.storage_.buffer = new (acquire_block(kBlockBytes)) Tensor::Buffer{1, kBlockBytes, true};
  new (tensor.storage_.buffer + 1) Handle(std::move(owner));
  return tensor;
}

Tensor Tensor::on_host() const {
  Tensor result = *this;
  if (is_on_device()) result.unshare();
  return result;
}

Tensor Tensor::reshaped(const Shape& shape) const {
  if (shape.num_elements() != size_) {
    reject("cannot reshape {} to {}", to_string(shape_), to_string(shape));
  }
  Tensor result = *this;
  result.shape_ = shape;
  if (size_ == 0) result.describe(dtype_, shape);
  return result;
}

Tensor Tensor::owned() const {
  Tensor result = *this;
  if (storage_.data && !storage_.buffer) result.unshare();
  return result;
}

bool Tensor::operator==(const Tensor& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_) return false;
  if (is_on_device() || other.is_on_device()) return on_host() == other.on_host();
  if (data() == other.data()) return true;
  if (dtype_ == DType::kString) {
    return std::ranges::equal(values<std::string>(), other.values<std::string>());
  }
  return std::memcmp(data(), other.data(), byte_size()) == 0;
}

void Tensor::throw_wrong_dtype(DType wanted) const {
  if (is_on_device()) reject("the tensor is on a GPU, and must be read through on_host()");
  reject("expected a {} tensor, got {}", to_string(wanted), to_string(dtype_));
}

void Tensor::throw_not_single() const {
  reject("expected a single value, got shape {}", to_string(shape_));
}

}  // namespace headrace
