#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <headrace/dtype.h>
#include <headrace/error.h>
#include <headrace/shape.h>

namespace headrace {

/// Memory on a GPU, which lasts as long as this object.
class DeviceMemory : public Object {
 public:
  /// CUDA's number for the GPU.
  virtual int device() const = 0;
  virtual void copy_to_host(const void* from, void* to, std::size_t bytes) const = 0;
};

/// A dense, row-major array with value semantics. Copies are cheap: they share their elements
/// until one of them is written to. Up to 16 bytes are held inline, so scalars never allocate.
class Tensor {
 public:
  /// No value: the dtype is kUnknown.
  Tensor() = default;

  /// Numbers are left uninitialized; strings and handles start empty.
  Tensor(DType dtype, const Shape& shape) { allocate(dtype, shape); }

  template <Element T>
  static Tensor scalar(T value) {
    Tensor tensor(kDTypeOf<T>, {});
    tensor.mutable_values<T>()[0] = std::move(value);
    return tensor;
  }

  template <Element T>
  static Tensor of(const std::vector<T>& values) {
    Tensor tensor(kDTypeOf<T>, {static_cast<std::int64_t>(values.size())});
    std::copy(values.begin(), values.end(), tensor.mutable_values<T>().begin());
    return tensor;
  }

  template <Element T>
  static Tensor of(const Shape& shape, const std::vector<T>& values) {
    return of(values).reshaped(shape);
  }

  static Tensor zeros(DType dtype, const Shape& shape);

  /// A scalar of dtype kResource or kVariant.
  static Tensor holding(DType dtype, Handle handle);

  /// Borrows memory, which is never written to. It must outlive this tensor and its copies;
  /// whatever keeps a tensor past the end of a run keeps `owned()`.
  static Tensor view(DType dtype, const Shape& shape, const void* data);

  /// Numbers that lie in a GPU's `memory`. Only `data()` and `on_host()` get at them.
  static Tensor on_device(DType dtype, const Shape& shape, const void* data,
                          std::shared_ptr<DeviceMemory> memory);

  Tensor(const Tensor& other)
      : shape_(other.shape_), size_(other.size_), storage_(other.storage_), dtype_(other.dtype_) {
    if (storage_.buffer) retain();
  }
  Tensor(Tensor&& other) noexcept { take(other); }
  Tensor& operator=(const Tensor& other) { return *this = Tensor(other); }
  Tensor& operator=(Tensor&& other) noexcept {
    if (this == &other) return *this;
    if (storage_.buffer) release();
    take(other);
    return *this;
  }
  ~Tensor() {
    if (storage_.buffer) release();
  }

  bool has_value() const { return dtype_ != DType::kUnknown; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  std::int64_t size() const { return size_; }
  std::size_t byte_size() const { return static_cast<std::size_t>(size_) * size_of(dtype_); }

  /// Valid until this tensor is moved, assigned or destroyed.
  const void* data() const { return storage_.data ? storage_.data : storage_.bytes.data(); }

  /// Copies the elements first if they are shared, borrowed or on a device.
  void* mutable_data() {
    if (!storage_.data) return storage_.bytes.data();
    if (is_on_device() || !is_sole_owner()) unshare();
    return const_cast<void*>(data());
  }

  /// Throws unless T is the dtype.
  template <Element T>
  std::span<const T> values() const {
    if (dtype_ != kDTypeOf<T> || is_on_device()) throw_wrong_dtype(kDTypeOf<T>);
    return {static_cast<const T*>(data()), static_cast<std::size_t>(size_)};
  }

  template <Element T>
  std::span<T> mutable_values() {
    if (dtype_ != kDTypeOf<T> || is_on_device()) throw_wrong_dtype(kDTypeOf<T>);
    return {static_cast<T*>(mutable_data()), static_cast<std::size_t>(size_)};
  }

  /// The only element. Throws if there are more, or none.
  template <Element T>
  const T& item() const {
    if (size_ != 1) throw_not_single();
    return values<T>()[0];
  }

  /// The only element of a resource or variant tensor.
  const Handle& handle() const {
    if (!is_handle(dtype_)) throw_wrong_dtype(DType::kResource);
    if (size_ != 1) throw_not_single();
    return *static_cast<const Handle*>(data());
  }

  bool is_on_device() const { return storage_.device != nullptr; }
  /// Null on the host.
  DeviceMemory* device_memory() const { return storage_.device; }
  /// This tensor, or a copy of it if it is on a device.
  Tensor on_host() const;

  /// The same elements, not copied. Throws unless their number is the same.
  Tensor reshaped(const Shape& shape) const;

  /// This tensor, or a copy of it if it borrows its memory.
  Tensor owned() const;

  /// As assigning `Tensor(dtype, shape)`, and nearly free when a small value is replaced by its
  /// like.
  void reset(DType dtype, const Shape& shape) {
    if (storage_.data || dtype != dtype_ || shape != shape_) *this = Tensor(dtype, shape);
  }
  void clear() { *this = Tensor(); }

  /// Equal dtype, shape and bits: 0.0 differs from -0.0, and a NaN equals itself.
  bool operator==(const Tensor& other) const;

 private:
  friend struct Ownership;
  struct Buffer;
  struct Storage {
    alignas(16) std::array<std::byte, 16> bytes{};
    const void* data = nullptr;      // null where the elements are in `bytes`
    Buffer* buffer = nullptr;        // null where they are in `bytes` or borrowed
    DeviceMemory* device = nullptr;  // which `buffer` then holds, in place of the elements
  };

  void take(Tensor& other) {
    shape_ = std::move(other.shape_);
    size_ = std::exchange(other.size_, 0);
    storage_ = std::exchange(other.storage_, {});
    dtype_ = std::exchange(other.dtype_, DType::kUnknown);
  }
  void describe(DType dtype, const Shape& shape);
  void allocate(DType dtype, const Shape& shape);
  bool is_sole_owner() const;
  void unshare();
  void retain() const;
  void release() const noexcept;
  [[noreturn]] void throw_wrong_dtype(DType wanted) const;
  [[noreturn]] void throw_not_single() const;

  Shape shape_;
  std::int64_t size_ = 0;
  Storage storage_;
  DType dtype_ = DType::kUnknown;
};

/// Converts numbers and bools as the Cast op does.
Tensor cast(const Tensor& tensor, DType dtype);
/// Of numbers and bools. A complex number gives two.
std::vector<double> as_doubles(const Tensor& tensor);

/// "float32[2,3] {1, 2, 3, ...}", with at most `max_elements` values.
std::string to_string(const Tensor& tensor, std::int64_t max_elements = 16);

}  // namespace headrace
