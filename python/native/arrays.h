#pragma once

#include <vector>

#include <headrace/tensor.h>

#include "python/native/native.h"

// Tensors to and from NumPy, through its C API: the generic routes cost more than a short run does.
namespace headrace::python {

void import_numpy();

bool is_numpy_or_scalar(nb::handle value);

/// A tensor, and the array whose memory it borrows.
struct BorrowedTensor {
  Tensor tensor;
  nb::object owner;
};

/// Copies only if `value` is not already an array of that dtype in row-major order. With kUnknown,
/// the value decides the dtype. `label` names the value in errors.
BorrowedTensor borrow_tensor(nb::handle value, DType dtype, std::string_view label);

/// A NumPy scalar or `bytes` for rank 0, and otherwise an array that shares memory with nothing
/// else.
nb::object to_numpy(Tensor tensor);
/// Moves each tensor out.
nb::list to_numpy(std::vector<Tensor>& tensors);

}  // namespace headrace::python
