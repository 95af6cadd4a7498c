#pragma once

#include <headrace/tensor.h>

#include "python/native/native.h"

namespace headrace::python {

/// A component of a dataset's element, as tf.data's `as_numpy_iterator` gives it: a sparse tensor
/// is made dense, and a ragged one is an array of its rows.
nb::object component_to_numpy(Tensor component);

}  // namespace headrace::python
