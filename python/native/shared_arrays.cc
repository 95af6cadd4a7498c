#include <nanobind/stl/map.h>
#include <nanobind/stl/shared_ptr.h>

#include "core/ownership.h"
#include "graph/storage/graph_editor.h"
#include "python/native/arrays.h"
#include "python/native/handles.h"
#include "python/native/python_owner.h"

namespace headrace::python {
namespace {

Tensor tensor_sharing(nb::handle array, DType dtype) {
  BorrowedTensor borrowed = borrow_tensor(array, dtype, "a shared array");
  if (!borrowed.owner.is_valid()) return borrowed.tensor;
  return Ownership::shared_with(std::make_shared<PythonOwner>(std::move(borrowed.owner)), dtype,
                                borrowed.tensor.shape(), borrowed.tensor.data());
}

/// A copy of a graph, with a constant in the place of each named placeholder. The arrays must never
/// change, since the constants share their memory.
std::shared_ptr<Scope> with_arrays(const Scope& scope,
                                   const std::map<std::string, nb::object>& arrays) {
  Module module = scope.whole_module();
  GraphEditor editor(module.graph);
  for (const auto& [name, array] : arrays) {
    const Node& placeholder = module.graph.node(name);
    const Tensor value = tensor_sharing(array, placeholder.output().dtype());
    const Node& constant = module.graph.add(
        {"Const", {}, {{"value", value}}, module.graph.unique_name(name + "/value")});
    editor.redirect_uses(placeholder, std::array{constant.output()}, {}, {}, constant.id);
    editor.erase(placeholder);
  }
  editor.refresh_all();
  return main_scope(std::move(module));
}

}  // namespace

void bind_shared_arrays(nb::module_& module) { module.def("with_arrays", with_arrays); }

}  // namespace headrace::python
