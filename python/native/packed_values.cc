#include "python/native/packed_values.h"

#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>

#include "core/fail.h"
#include "ops/runtime/ragged.h"
#include "python/native/arrays.h"

namespace headrace::python {
namespace {

PyArrayObject* array_in(const nb::object& object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

/// A new reference, for the functions of NumPy that steal one.
PyArray_Descr* shared_descr(const nb::object& array) {
  Py_INCREF(PyArray_DESCR(array_in(array)));
  return PyArray_DESCR(array_in(array));
}

/// The rows of a contiguous array from `first` on, in another shape.
nb::object view_of_rows(const nb::object& array, std::int64_t first, const Shape& shape) {
  PyArrayObject* whole = array_in(array);
  nb::object view = stolen(PyArray_NewFromDescr(
      &PyArray_Type, shared_descr(array), shape.rank(), shape.begin(), nullptr,
      PyArray_BYTES(whole) + first * PyArray_STRIDE(whole, 0), NPY_ARRAY_CARRAY, nullptr));
  if (PyArray_SetBaseObject(array_in(view), array.inc_ref().ptr()) < 0) throw nb::python_error();
  return view;
}

/// Rows of one length make an ordinary array, and others an array of arrays.
nb::object split_into_rows(const nb::object& values, Int64s splits) {
  Shape shape(Int64s(PyArray_DIMS(array_in(values)), PyArray_NDIM(array_in(values))));
  std::int64_t rows = std::ssize(splits) - 1;
  shape[0] = rows == 0 ? 0 : splits[1];
  const auto differs = [&](std::int64_t begin, std::int64_t end) {
    return end - begin != shape[0];
  };
  if (std::ranges::adjacent_find(splits, differs) == splits.end()) {
    shape.insert(0, rows);
    return view_of_rows(values, 0, shape);
  }
  nb::object array = stolen(PyArray_SimpleNew(1, &rows, NPY_OBJECT));
  auto** items = static_cast<PyObject**>(PyArray_DATA(array_in(array)));
  for (std::int64_t row = 0; row < rows; ++row) {
    shape[0] = splits[row + 1] - splits[row];
    Py_XDECREF(std::exchange(items[row], view_of_rows(values, splits[row], shape).release().ptr()));
  }
  return array;
}

nb::object ragged_to_numpy(Ragged ragged) {
  nb::object array = to_numpy(std::move(ragged.values));
  for (int level = ragged.depth() - 1; level >= 0; --level)
    array = split_into_rows(array, ragged.level(level));
  return array;
}

nb::object sparse_to_numpy(const Sparse& sparse) {
  constexpr std::int64_t kMostClearedElements = 1 << 18;
  sparse.check_bounds();
  const DType dtype = sparse.values.dtype();
  if (!is_plain(dtype) || Shape(sparse.dims()).num_elements() <= kMostClearedElements)
    return to_numpy(to_dense(sparse));
  // NumPy's zeros take up memory only where they are written to.
  nb::object array = stolen(PyArray_Zeros(sparse.rank(), sparse.dims().data(),
                                          shared_descr(to_numpy(Tensor(dtype, {0}))), 0));
  write_entries(sparse, PyArray_DATA(array_in(array)));
  return array;
}

}  // namespace

nb::object component_to_numpy(Tensor component) {
  if (component.dtype() != DType::kVariant) return to_numpy(std::move(component));
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  if (component.size() == 0) return to_numpy(Tensor(DType::kFloat32, {0, 0}));
  const Handle& first = *static_cast<const Handle*>(component.data());
  if (packed_tensor(first)) return sparse_to_numpy(unpack_sparse(component));
  if (!packed_ragged(first)) return to_numpy(std::move(component));
  Ragged ragged = unpack_ragged(component);
  component.clear();  // so that the values need no copy
  return ragged_to_numpy(std::move(ragged));
}

}  // namespace headrace::python
