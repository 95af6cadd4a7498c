#pragma once

#include <headrace/attr.h>
#include <headrace/op_def.h>

#include "python/native/native.h"

// In Python a dtype is its name, a shape is a tuple with None for what is unknown, or None for an
// unknown rank, and a function is its name. On the way in, `headrace._attrs` has tagged each value
// with its kind.
namespace headrace::python {

nb::object shape_to_python(const Shape& shape);
Shape shape_from_python(nb::handle dims);
nb::dict attrs_to_python(const Attrs& attrs);
Attrs attrs_from_python(const nb::dict& attrs);
/// For a node. Python has functions and dtypes as their names, and `def` says which these are.
Attrs attrs_from_python(const nb::dict& attrs, const OpDef& def);

}  // namespace headrace::python
