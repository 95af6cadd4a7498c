#include <headrace/analysis.h>

#include "core/fail.h"
#include "formats/graph_def/messages.h"
#include "formats/onnx/dtypes.h"
#include "formats/onnx/import/scope.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/tensors.h"

namespace headrace::onnx {
namespace {

/// Frees each weight's bytes as soon as it is a tensor, so that a model is not in memory twice.
void take_initializers(proto::Graph& graph, importing::Context& context) {
  for (proto::Tensor& initializer : *graph.mutable_initializer()) {
    if (dtype_of(initializer.data_type()) == DType::kUnknown || initializer.has_segment()) continue;
    try {
      context.tensor(initializer);
    } catch (...) {
      rethrow_in(fmt::format("initializer '{}'", initializer.name()));
    }
    std::string().swap(*initializer.mutable_raw_data());
  }
}

void import_inputs(const proto::Model& model, importing::Scope& scope, Interface& interface) {
  // Before version 4, every initializer had to be listed as an input.
  const bool has_defaults = model.ir_version() >= 4;
  std::set<std::string> initialized;
  for (const proto::Tensor& initializer : model.graph().initializer())
    initialized.insert(initializer.name());
  for (const proto::ValueInfo& input : model.graph().input()) {
    if (initialized.contains(input.name()) && !has_defaults) continue;
    try {
      interface.inputs.push_back(read_value_info(input));
      scope.add_input(input);
    } catch (...) {
      rethrow_in(fmt::format("input '{}'", input.name()));
    }
  }
}

}  // namespace

bool is_model(std::string_view bytes) {
  // The first field is the version of the format. A SavedModel's is too, but is 1.
  constexpr char kFirstField = 0x08;
  return bytes.size() >= 2 && bytes[0] == kFirstField && bytes[1] >= 3;
}

Module read_model(std::string bytes, const std::filesystem::path& path, const OpRegistry& ops,
                  Allowance& allowance) {
  proto::Model model;
  parse_message(std::move(bytes), false, "ONNX model", model);
  if (!model.has_graph() || model.opset_import().empty())
    reject("not an ONNX model, or cut off: it has no {}", model.has_graph() ? "opset" : "graph");
  if (model.graph().output().empty()) reject("the model has no outputs");

  Module module(ops);
  importing::Context context(model, module, path, allowance);
  importing::Canvas canvas(context);
  importing::Scope scope = importing::Scope::of_model(canvas, model);
  take_initializers(*model.mutable_graph(), context);
  scope.add_initializers(model.graph());
  import_inputs(model, scope, module.interface);
  scope.add_nodes(model.graph().node());
  for (const proto::ValueInfo& output : model.graph().output()) {
    canvas.keep(scope.find(output.name()));
    module.interface.outputs.push_back(read_value_info(output));
  }
  for (const proto::Pair& entry : model.metadata_props())
    module.interface.metadata[entry.key()] = entry.value();
  for (const proto::Opset& opset : model.opset_import()) {
    if (importing::domain_of(opset.domain()).empty())
      module.interface.onnx_opset = static_cast<int>(opset.version());
  }
  module.graph = std::move(canvas).finish();
  const std::set<std::string> called = reachable_functions(module, module.graph);
  std::erase_if(module.functions, [&](const auto& entry) { return !called.contains(entry.first); });
  return module;
}

}  // namespace headrace::onnx
