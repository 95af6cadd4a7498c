#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include <headrace/datasets.h>

#include "python/native/handles.h"
#include "python/native/native.h"

namespace headrace::python {
namespace {

struct DatasetHandle {
  DatasetHandle then(DatasetExpr next) const { return {scope, std::move(next)}; }
  std::shared_ptr<Scope> scope;
  DatasetExpr dataset;
};

std::vector<Expr> to_exprs(const std::vector<PortHandle>& ports) {
  std::vector<Expr> exprs;
  for (const auto& [node, port] : ports) exprs.push_back(node.expr(port));
  return exprs;
}

std::vector<PortHandle> to_ports(const std::shared_ptr<Scope>& scope,
                                 const std::vector<Expr>& exprs) {
  std::vector<PortHandle> ports;
  for (const Expr& expr : exprs)
    ports.emplace_back(NodeHandle{scope, &expr.node()}, expr.value().port);
  return ports;
}

/// Calls a Python function on the arguments of a body. Whatever it keeps of them is dead
/// afterwards.
std::vector<Expr> trace(const Scope& outer, const nb::callable& function,
                        const std::vector<Expr>& arguments) {
  Builder& body = arguments.at(0).builder();
  const TemporaryScope scope({outer.document, outer.module, &body.graph(), &body});
  return to_exprs(nb::cast<std::vector<PortHandle>>(function(to_ports(scope.get(), arguments))));
}

}  // namespace

void bind_datasets(nb::module_& module) {
  using Self = const DatasetHandle&;
  using Exprs = const std::vector<Expr>&;
  nb::class_<DatasetHandle>(module, "Dataset")
      .def_static(
          "from_tensors",
          [](const std::shared_ptr<Scope>& scope, const std::vector<PortHandle>& components) {
            return DatasetHandle{scope, DatasetExpr::from_tensors(to_exprs(components))};
          })
      .def_static(
          "from_tensor_slices",
          [](const std::shared_ptr<Scope>& scope, const std::vector<PortHandle>& components) {
            return DatasetHandle{scope, DatasetExpr::from_tensor_slices(to_exprs(components))};
          })
      .def_static("range",
                  [](const std::shared_ptr<Scope>& scope, std::int64_t start, std::int64_t stop,
                     std::int64_t step) {
                    return DatasetHandle{scope,
                                         DatasetExpr::range(scope->builder(), start, stop, step)};
                  })
      .def("repeat",
           [](Self self, std::int64_t count) { return self.then(self.dataset.repeat(count)); })
      .def("take",
           [](Self self, std::int64_t count) { return self.then(self.dataset.take(count)); })
      .def("batch", [](Self self, std::int64_t size,
                       bool drops) { return self.then(self.dataset.batch(size, drops)); })
      .def("map",
           [](Self self, const nb::callable& function) {
             return self.then(self.dataset.map(
                 [&](Exprs element) { return trace(*self.scope, function, element); }));
           })
      .def("filter",
           [](Self self, const nb::callable& predicate) {
             return self.then(self.dataset.filter(
                 [&](Exprs element) { return trace(*self.scope, predicate, element).at(0); }));
           })
      .def("handle",
           [](Self self) { return NodeHandle{self.scope, &self.dataset.handle().node()}; })
      .def("make_iterator", [](Self self) {
        const auto [initializer, next] = self.dataset.make_iterator();
        return std::pair(NodeHandle{self.scope, &initializer.node()}, to_ports(self.scope, next));
      });
}

}  // namespace headrace::python
