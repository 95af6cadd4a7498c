#pragma once

#include <nanobind/nanobind.h>

#include "python/native/gil.h"
#include "python/native/text_caster.h"

namespace headrace::python {

namespace nb = nanobind;

void bind_errors();
void bind_graph(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_elements(nb::module_& module);
void bind_histories(nb::module_& module);
void bind_callbacks(nb::module_& module);
void bind_shared_arrays(nb::module_& module);
void bind_device_tensors(nb::module_& module);
void bind_session(nb::module_& module);
void bind_saving(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_rules(nb::module_& module);
void bind_passes(nb::module_& module);
void bind_workbench(nb::module_& module);

/// Takes over the new reference that a function of a C API has returned, or throws its error.
inline nb::object stolen(PyObject* made) {
  if (!made) throw nb::python_error();
  return nb::steal(made);
}

/// Throws an Error with the traceback.
[[noreturn]] void throw_as_error(const nb::python_error& error,
                                 ErrorCode code = ErrorCode::kInternal);

/// An exception becomes an Error, so that it gets its context, such as the pass and the node.
template <class... Args>
void call_users_code(nb::handle callee, const Args&... args) {
  try {
    entering_python([&] { callee(args...); });
  } catch (const nb::python_error& error) {
    throw_as_error(error);
  }
}

}  // namespace headrace::python
