#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "cli/cli.h"
#include "python/native/arrays.h"
#include "python/native/native.h"

NB_MODULE(_native, module) {
  namespace python = headrace::python;
  python::import_numpy();
  python::bind_errors();
  python::bind_graph(module);
  python::bind_datasets(module);
  python::bind_session(module);
  module.def("run_program", headrace::cli::run_program);
  module.attr("version") = HEADRACE_VERSION;
}
