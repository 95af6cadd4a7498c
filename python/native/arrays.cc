#include "python/native/arrays.h"

#include <array>
#include <cstring>

#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>

#include "core/dispatch.h"
#include "core/process/float_mode.h"

namespace headrace::python {
namespace {

static_assert(std::is_same_v<npy_intp, std::int64_t>);

/// Calls a function of _arrays.py.
template <class... Args>
nb::object convert(const char* function, const Args&... args) {
  const nb::object module =
      entering_python([] { return nb::module_::import_("headrace._arrays"); });
  const nb::object callee = module.attr(function);
  return entering_python([&] { return callee(args...); });
}

/// A borrowed reference, looked up once. The GIL guards the table.
PyArray_Descr* descr_of(DType dtype) {
  static std::array<PyObject*, 256> descrs{};
  PyObject*& descr = descrs[static_cast<std::size_t>(dtype)];
  if (!descr) descr = convert("numpy_dtype", to_string(dtype)).release().ptr();
  return reinterpret_cast<PyArray_Descr*>(descr);
}

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

Shape shape_of(PyArrayObject* array) {
  return Shape(std::span<const std::int64_t>(PyArray_DIMS(array), PyArray_NDIM(array)));
}

bool is_ready(nb::handle value, DType dtype) {
  return contains(kPlainTypes, dtype) && PyArray_CheckExact(value.ptr()) &&
         PyArray_ISCARRAY_RO(as_array(value)) &&
         PyArray_EquivTypes(PyArray_DESCR(as_array(value)), descr_of(dtype));
}

Tensor copy_strings(PyArrayObject* array) {
  Tensor tensor(DType::kString, shape_of(array));
  auto** item = static_cast<PyObject**>(PyArray_DATA(array));
  for (std::string& text : tensor.mutable_values<std::string>()) {
    const auto bytes = nb::cast<nb::bytes>(nb::handle(*item++));
    text.assign(bytes.c_str(), bytes.size());
  }
  return tensor;
}

/// With no `data`, the array has memory of its own.
nb::object new_array(const Tensor& like, void* data) {
  PyArray_Descr* descr = descr_of(like.dtype());
  Py_INCREF(descr);
  return stolen(PyArray_NewFromDescr(&PyArray_Type, descr, like.rank(), like.shape().begin(),
                                     nullptr, data, data ? NPY_ARRAY_CARRAY : 0, nullptr));
}

nb::object strings_to_numpy(const Tensor& tensor) {
  const auto to_bytes = [](const std::string& text) { return nb::bytes(text.data(), text.size()); };
  if (tensor.rank() == 0) return to_bytes(tensor.item<std::string>());
  nb::object array = new_array(tensor, nullptr);
  auto** item = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
  for (const std::string& text : tensor.values<std::string>()) {
    Py_XDECREF(std::exchange(*item++, to_bytes(text).release().ptr()));
  }
  return array;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

bool is_numpy_or_scalar(nb::handle value) {
  return PyArray_CheckExact(value.ptr()) || PyArray_CheckAnyScalar(value.ptr());
}

BorrowedTensor borrow_tensor(nb::handle value, DType dtype, std::string_view label) {
  nb::object array = nb::borrow(value);
  if (!is_ready(value, dtype)) {
    const DefaultFloatMode float_mode;
    const nb::object wanted = dtype == DType::kUnknown ? nb::none() : nb::cast(to_string(dtype));
    array = convert("as_array", value, wanted, std::string(label));
    if (dtype == DType::kUnknown) {
      dtype =
          parse_dtype(nb::cast<std::string>(convert("dtype_name", nb::object(array.attr("dtype")))))
              .value();
    }
  }
  if (dtype == DType::kString) return {copy_strings(as_array(array)), {}};
  return {Tensor::view(dtype, shape_of(as_array(array)), PyArray_DATA(as_array(array))), array};
}

nb::object to_numpy(Tensor tensor) {
  constexpr std::size_t kLargestCopied = 1024;  // handing a buffer over takes longer than this
  if (is_handle(tensor.dtype())) {
    reject("a {} has no NumPy value; to read a dataset, use hr.data.from_graph",
           to_string(tensor.dtype()));
  }
  if (tensor.dtype() == DType::kString) return strings_to_numpy(tensor);
  if (tensor.rank() == 0) {
    return stolen(
        PyArray_Scalar(const_cast<void*>(tensor.data()), descr_of(tensor.dtype()), nullptr));
  }
  if (tensor.byte_size() <= kLargestCopied) {
    nb::object array = new_array(tensor, nullptr);
    std::memcpy(PyArray_DATA(as_array(array)), tensor.data(), tensor.byte_size());
    return array;
  }
  auto owner = std::make_unique<Tensor>(std::move(tensor));
  // This copies the elements if a constant, a variable or another result has them too.
  nb::object array = new_array(*owner, owner->mutable_data());
  nb::capsule base(owner.release(), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(as_array(array), base.release().ptr()) < 0) throw nb::python_error();
  return array;
}

nb::list to_numpy(std::vector<Tensor>& tensors) {
  auto list = nb::steal<nb::list>(stolen(PyList_New(std::ssize(tensors))).release());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    PyList_SET_ITEM(list.ptr(), i, to_numpy(std::move(tensors[i])).release().ptr());
  }
  return list;
}

}  // namespace headrace::python
