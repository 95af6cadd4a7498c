#include "session/saved_model/saving.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <headrace/formats.h>

#include "formats/saved_model/export/target_folder.h"
#include "formats/saved_model/source.h"
#include "python/native/handles.h"

namespace headrace::python {
namespace {

/// Each signature is its inputs and its outputs, as tensor names by their own names.
using TensorsByName = std::map<std::string, std::string>;
using NamedSignatures = std::map<std::string, std::pair<TensorsByName, TensorsByName>>;

struct SourceHandle {
  std::shared_ptr<const SavedModelSource> source;
};

auto load_with_signatures(const std::filesystem::path& path, const std::vector<std::string>& tags) {
  SavedModel model{Module(op_registry())};
  work_on_graphs([&](const auto& /*should_cancel*/) {
    model = is_saved_model(path) || !tags.empty() ? load_saved_model(path, tags)
                                                  : SavedModel{load_module(path)};
  });
  NamedSignatures signatures;
  for (const auto& [name, signature] : model.signatures) {
    auto& [inputs, outputs] = signatures[name];
    for (const auto& input : signature.inputs) inputs[input.name] = input.tensor;
    for (const auto& output : signature.outputs) outputs[output.name] = output.tensor;
  }
  return std::tuple(main_scope(std::move(model.module)), signatures,
                    model.source ? std::optional(SourceHandle{model.source}) : std::nullopt);
}

/// With a copy of the module, since another thread may add to the original.
SavedModel model_to_save(const Scope& scope, const NamedSignatures& signatures,
                         const SourceHandle* handle) {
  SavedModel model{scope.whole_module()};
  for (const auto& [name, tensors] : signatures) {
    SignatureDef& signature = model.signatures[name];
    for (const auto& [key, tensor] : tensors.first) signature.inputs.push_back({key, tensor});
    for (const auto& [key, tensor] : tensors.second) signature.outputs.push_back({key, tensor});
  }
  if (handle) {
    model.source = handle->source;
    model.tags = handle->source->tags;
  }
  return model;
}

void save_graph(const std::filesystem::path& path, const Scope& scope,
                const NamedSignatures& signatures, const SourceHandle* source) {
  if (!names_folder(path)) return save_module(scope.whole_module(), path);
  const SavedModel model = model_to_save(scope, signatures, source);
  work_on_graphs([&](const auto& /*should_cancel*/) { save_saved_model(model, path); });
}

void save_session(const PythonSession& session, const std::filesystem::path& path,
                  const Scope& scope, const NamedSignatures& signatures,
                  const SourceHandle* source) {
  const SavedModel model = model_to_save(scope, signatures, source);
  work_on_graphs([&](const auto& /*should_cancel*/) { session.save(path, model); });
}

std::optional<std::string> variable_changed_by(const PythonSession& session) {
  std::optional<std::string> key;
  work_on_graphs([&](const auto& /*should_cancel*/) { key = changed_variable(session); });
  return key;
}

}  // namespace

void bind_saving(nb::module_& module) {
  nb::class_<SourceHandle>(module, "Source").def("for_derived_graph", [](const SourceHandle& self) {
    return SourceHandle{self.source->for_derived_graph()};
  });
  module.def("load", load_with_signatures);
  module.def("names_folder", names_folder);
  module.def("save_graph", save_graph, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("save_session", save_session, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("changed_variable", variable_changed_by);
}

}  // namespace headrace::python
