#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>
#include <nlohmann/json.hpp>

#include "core/process/cores.h"
#include "core/process/entropy.h"
#include "datasets/dataset.h"
#include "datasets/stages/stage_history.h"
#include "datasets/state/iterator_state.h"
#include "graph/storage/graph_editor.h"
#include "ops/cpu/data/tensor_wire.h"
#include "ops/data/dataset_attrs.h"
#include "ops/runtime/pipeline_settings.h"
#include "ops/runtime/stage_profile.h"
#include "python/native/arrays.h"
#include "python/native/elements.h"
#include "python/native/handles.h"
#include "session/instruments.h"
#include "session/pipelines/fingerprint.h"
#include "workbench/measure/profile.h"

// What lets several sessions share the orders of a shuffle and the contents of a cache.
namespace headrace::python {
namespace {

/// Held by value, so that a stage's threads never let go of a Python object.
struct SharedHistory {
  std::shared_ptr<StageHistory> history;
};

/// Empty for a node that is neither a shuffle nor a cache.
std::string key_of_stage(const Node& node) {
  if (!draws_orders(node) && !is_cache(node)) return "";
  const std::string key = history_key(node);
  return key.empty() ? "node " + node.name : key;
}

PythonSession pipeline_session(const NodeHandle& last, const std::string& passes,
                               const std::map<std::string, SharedHistory>& histories,
                               std::uint64_t seed, std::uint64_t own_seed, int cores, bool settles,
                               std::shared_ptr<StageProfile> profile) {
  Module module = last.scope->whole_module();
  const Node* stage = module.graph.find(last.get().name);
  number_sites(module.graph, *stage);
  if (stage->op == "_Retval") stage = stage->inputs[0].node;
  if (settles) GraphEditor(module.graph).annotate(*stage, kPartitionsAttr, true);
  for (const Node* node : module.graph.nodes()) {
    if (const std::string key = key_of_stage(*node); histories.contains(key))
      GraphEditor(module.graph).annotate(*node, kHistoryAttr, key);
  }
  const auto resources = std::make_shared<ResourceManager>();
  for (const auto& [key, shared] : histories) resources->adopt(key, shared.history);
  resources->stage_profile = std::move(profile);
  const auto settings = resources->only<PipelineSettings>();
  settings->seed = seed;
  settings->own_seed = own_seed;
  settings->cores = cores;
  return Instruments{.resources = resources}.make_session(std::move(module), {.passes = passes});
}

/// Of the pipeline as it was written, and of the stages that the passes make of it.
std::array<std::uint64_t, 2> pipeline_fingerprints(const PythonSession& session,
                                                   const std::string& last, const nb::dict& feeds,
                                                   const std::string& passes) {
  Signature signature{{}, {last}};
  std::map<std::string, Tensor> values;
  for (const auto& [key, value] : feeds) {
    const std::string& name = signature.feeds.emplace_back(nb::cast<std::string>(key));
    const Value fed = session.module().graph.value(name);
    values[fed.node->name] = borrow_tensor(value, fed.dtype(), name).tensor.owned();
  }
  std::array<std::uint64_t, 2> hashes{};
  work_on_graphs([&](const auto& /*should_cancel*/) {
    const auto hash = [&](const Module& module) {
      return fingerprint(module, *module.graph.find(last), values);
    };
    const Module optimized = optimize(session.module(), signature, passes);
    hashes = {hash(session.module()), derived_seed(hash(optimized), kSnapshotVersion)};
  });
  return hashes;
}

/// An array, or for sparse and ragged tensors the bytes of a TensorProto.
nb::object column_to_python(const Tensor& column) {
  if (column.dtype() != DType::kVariant) return to_numpy(column);
  return to_numpy(Tensor::scalar(cpu::serialize_tensor(column, cpu::StringForm::kListed)));
}

Tensor column_from_python(nb::handle column) {
  const BorrowedTensor borrowed = borrow_tensor(column, DType::kUnknown, "a cached block");
  if (borrowed.tensor.rank() > 0) return borrowed.tensor.owned();
  return cpu::parse_tensor(borrowed.tensor.item<std::string>(), DType::kVariant);
}

nb::object blocks_to_python(const SharedHistory& self) {
  const auto blocks = self.history->blocks();
  if (!blocks) return nb::none();
  nb::list lists;
  for (const Components& block : *blocks) {
    nb::list columns;
    for (const Tensor& column : block) columns.append(column_to_python(column));
    lists.append(columns);
  }
  return lists;
}

void fill_from_python(const SharedHistory& self, const nb::iterable& lists) {
  CachedBlocks blocks;
  for (const nb::handle arrays : lists) {
    Components& block = blocks.emplace_back();
    for (const nb::handle array : arrays) block.push_back(column_from_python(array));
  }
  self.history->replace_blocks(std::make_shared<const CachedBlocks>(std::move(blocks)));
}

}  // namespace

void bind_histories(nb::module_& module) {
  nb::class_<SharedHistory>(module, "StageHistory")
      .def(
          "__init__",
          [](SharedHistory* self, std::optional<ShuffleSeeds> seeds) {
            new (self) SharedHistory{std::make_shared<StageHistory>(seeds)};
          },
          nb::arg().none())
      .def_prop_rw(
          "orders_drawn",
          [](const SharedHistory& self) { return self.history->orders_drawn.load(); },
          [](const SharedHistory& self, std::uint64_t count) {
            self.history->orders_drawn = count;
          })
      .def_prop_ro("seeds", [](const SharedHistory& self) { return self.history->seeds(); })
      .def_prop_ro("is_filled",
                   [](const SharedHistory& self) { return self.history->blocks() != nullptr; })
      .def("blocks", blocks_to_python)
      .def("fill", fill_from_python)
      .def("share_blocks_of", [](const SharedHistory& self, const SharedHistory& other) {
        self.history->replace_blocks(other.history->blocks());
      });
  module.def("history_key", [](const NodeHandle& node) { return key_of_stage(node.get()); });
  module.def("new_history_key", new_history_key);
  module.def("cardinality", [](const FetchedDataset& dataset) {
    return dataset_of(dataset.tensor)->facts().reported_cardinality();
  });
  module.def("core_count", core_count);
  nb::class_<StageProfile>(module, "StageProfile")
      .def(nb::init<>())
      .def("to_json",
           [](const StageProfile& self) { return workbench::stage_shares(self).dump(); });
  module.def("pipeline_session", pipeline_session, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("pipeline_fingerprints", pipeline_fingerprints);
}

}  // namespace headrace::python
