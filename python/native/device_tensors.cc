#include "python/native/device_tensors.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "python/native/arrays.h"
#include "session/accelerators.h"

namespace headrace::python {
namespace {

constexpr int kCudaDevice = nb::device::cuda::value;

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using enum nb::dlpack::dtype_code;
  auto code = contains(kSignedInts, dtype) ? Int : contains(kUnsignedInts, dtype) ? UInt : Float;
  if (dtype == DType::kBFloat16) code = Bfloat;
  if (dtype == DType::kBool) code = Bool;
  if (contains(kComplexes, dtype)) code = Complex;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

template <class... Ts>
DType dtype_among(TypeList<Ts...> /*types*/, nb::dlpack::dtype given) {
  for (const DType dtype : {kDTypeOf<Ts>...}) {
    if (dlpack_dtype(dtype) == given) return dtype;
  }
  reject("its dtype, of DLPack code {} with {} bits, is not supported", given.code, given.bits);
}

/// The producer's work is then ordered before the legacy default stream, and ours is after that.
nb::object ask_for_capsule(nb::handle value) {
  constexpr int kLegacyDefaultStream = 1;
  const nb::object method = value.attr("__dlpack__");
  try {
    // Only from version 1 on can a producer hand over a read-only tensor.
    return method(nb::arg("stream") = kLegacyDefaultStream,
                  nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return method(nb::arg("stream") = kLegacyDefaultStream);
}

Tensor from_dlpack(nb::handle value) {
  const nb::object capsule = entering_python([&] { return ask_for_capsule(value); });
  // Any version keeps its major number first, and may lay out the rest otherwise.
  if (constexpr const char* kName = "dltensor_versioned";
      PyCapsule_IsValid(capsule.ptr(), kName) != 0) {
    const auto major =
        *static_cast<const std::uint32_t*>(PyCapsule_GetPointer(capsule.ptr(), kName));
    if (major != 1) reject("it is of DLPack version {}, and we know only 1", major);
  }
  const auto array = std::make_shared<nb::ndarray<nb::ro>>();
  if (!nb::try_cast(capsule, *array) || array->device_type() != kCudaDevice)
    reject("its __dlpack__ did not give a tensor on a GPU");
  const Shape shape(std::span<const std::int64_t>(array->shape_ptr(), array->ndim()));
  const Dims dense = row_major_strides(shape);
  for (int axis = 0; axis < shape.rank() && shape.num_elements() > 0; ++axis) {
    if (shape[axis] != 1 && array->stride(axis) != dense[axis])
      reject("it is on a GPU and not in row-major order; make it contiguous first");
  }
  return find_accelerator("cuda")->borrow(dtype_among(kPlainTypes, array->dtype()), shape,
                                          array->data(), array->device_id(), array);
}

nb::object to_dlpack(const DeviceTensor& self, const nb::kwargs& options) {
  // Only the producer knows what the consumer's stream must wait for, and whether it may write.
  if (self.producer.is_valid())
    return entering_python([&] { return self.producer.attr("__dlpack__")(**options); });
  // Our own work is done, so there is nothing to wait for.
  const Tensor& tensor = self.tensor;
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept {
    const std::unique_ptr<Tensor> lent(static_cast<Tensor*>(held));
    find_accelerator("cuda")->retire(std::move(*lent));
  });
  void* data = tensor.size() == 0 ? nullptr : const_cast<void*>(tensor.data());
  const nb::ndarray<nb::array_api> array(data, shape.size(), shape.data(), owner, nullptr,
                                         dlpack_dtype(tensor.dtype()), kCudaDevice,
                                         tensor.device_memory()->device());
  return nb::cast(array).attr("__dlpack__")(**options);
}

/// NumPy cannot take bfloat16 through DLPack. None for any other dtype, and off the host.
nb::object copy_bfloat16(nb::handle value) {
  nb::ndarray<nb::ro, nb::device::cpu> array;
  const nb::object capsule = entering_python([&] { return value.attr("__dlpack__")(); });
  if (!nb::try_cast(capsule, array) || array.dtype() != dlpack_dtype(DType::kBFloat16))
    return nb::none();
  const Dims dims(std::span<const std::int64_t>(array.shape_ptr(), array.ndim()));
  Tensor copy(DType::kBFloat16, Shape(dims));
  if (copy.size() > 0) {
    gather_strided(copy.dtype(), array.data(), dims,
                   Dims(std::span<const std::int64_t>(array.stride_ptr(), array.ndim())), 0,
                   copy.size(), copy.mutable_data());
  }
  return to_numpy(std::move(copy));
}

DeviceTensor to_device(nb::handle value) {
  if (nb::isinstance<DeviceTensor>(value)) return nb::cast<DeviceTensor>(value);
  if (auto borrowed = borrow_device_tensor(value, "the value"))
    return {*std::move(borrowed), nb::borrow(value)};
  const BorrowedTensor on_host = borrow_tensor(value, DType::kUnknown, "the value");
  if (!contains(kPlainTypes, on_host.tensor.dtype()))
    reject("the GPU holds no {} tensors", to_string(on_host.tensor.dtype()));
  return {find_accelerator("cuda")->to_device(on_host.tensor)};
}

}  // namespace

std::optional<Tensor> borrow_device_tensor(nb::handle value, std::string_view label) {
  if (is_numpy_or_scalar(value)) return std::nullopt;
  if (nb::isinstance<DeviceTensor>(value)) return nb::cast<const DeviceTensor&>(value).tensor;
  const bool is_on_gpu = entering_python([&] {
    return nb::hasattr(value, "__dlpack_device__") &&
           nb::cast<int>(nb::int_(value.attr("__dlpack_device__")()[0])) == kCudaDevice;
  });
  if (!is_on_gpu) return std::nullopt;
  try {
    return from_dlpack(value);
  } catch (Error& error) {
    error.add_context(label);
    throw;
  }
}

nb::list to_python(std::vector<Tensor>& tensors) {
  nb::list values;
  for (Tensor& tensor : tensors) {
    values.append(tensor.is_on_device() ? nb::cast(DeviceTensor{std::move(tensor)})
                                        : to_numpy(std::move(tensor)));
  }
  return values;
}

void bind_device_tensors(nb::module_& module) {
  nb::class_<DeviceTensor>(module, "DeviceTensor",
                           "A tensor on the GPU, which other libraries take through DLPack.")
      .def_prop_ro("shape",
                   [](const DeviceTensor& self) {
                     nb::list dims;
                     for (const std::int64_t dim : self.tensor.shape()) dims.append(dim);
                     return nb::tuple(dims);
                   })
      .def_prop_ro("dtype", [](const DeviceTensor& self) { return to_string(self.tensor.dtype()); })
      .def(
          "numpy", [](const DeviceTensor& self) { return to_numpy(self.tensor.on_host()); },
          "A copy on the host.")
      // Python's defaults for these would say nothing of the values, and raise no error.
      .def("__bool__", [](nb::handle self) { return nb::bool_(self.attr("numpy")()); })
      .def(
          "__eq__",
          [](nb::handle self, nb::handle other) {
            return self.attr("numpy")().attr("__eq__")(other);
          },
          nb::arg().none())
      .def(
          "__ne__",
          [](nb::handle self, nb::handle other) {
            return self.attr("numpy")().attr("__ne__")(other);
          },
          nb::arg().none())
      .def("__hash__", [](const DeviceTensor& self) { return std::hash<const void*>()(&self); })
      .def(
          "__array__",
          [](nb::handle self, nb::handle dtype, nb::handle copy) {
            if (copy.is(nb::bool_(false)))
              throw nb::value_error("a tensor on the GPU must be copied to the host");
            return nb::module_::import_("numpy").attr("asarray")(self.attr("numpy")(), dtype);
          },
          nb::arg("dtype") = nb::none(), nb::arg("copy") = nb::none())
      .def("__dlpack__", to_dlpack)
      .def("__dlpack_device__",
           [](const DeviceTensor& self) {
             return std::pair(kCudaDevice, self.tensor.device_memory()->device());
           })
      .def("__repr__", [](const DeviceTensor& self) {
        return fmt::format("<DeviceTensor {}>", to_string(self.tensor));
      });
  module.def("copy_bfloat16", copy_bfloat16);
  module.def("to_device", to_device,
             "Copies an array to the GPU, or shares a DLPack tensor that is there.");
}

}  // namespace headrace::python
