#include <nanobind/stl/vector.h>

#include "cli/cli.h"
#include "formats/files/files.h"
#include "python/native/arrays.h"
#include "python/native/native.h"

namespace headrace::python {
namespace {

int run_program(const std::vector<std::string>& arguments, const nb::callable& load_plugin) {
  const WithoutGil without_gil;
  return cli::run_program(arguments, [&](const std::string& path) {
    const WithGil with_gil;
    with_file("plugin " + path, [&] { call_users_code(load_plugin, path); });
  });
}

}  // namespace
}  // namespace headrace::python

NB_MODULE(_native, module) {
  namespace python = headrace::python;
  python::import_numpy();
  python::bind_errors();
  python::bind_graph(module);
  python::bind_functions(module);
  python::bind_elements(module);
  python::bind_device_tensors(module);
  python::bind_session(module);
  python::bind_saving(module);
  python::bind_histories(module);
  python::bind_callbacks(module);
  python::bind_shared_arrays(module);
  python::bind_ops(module);
  python::bind_rules(module);
  python::bind_passes(module);
  python::bind_workbench(module);
  module.def("run_program", python::run_program);
  // Registered passes keep their modules, and so our objects in them, until the process ends.
  nanobind::set_leak_warnings(false);
  module.attr("version") = HEADRACE_VERSION;
}
