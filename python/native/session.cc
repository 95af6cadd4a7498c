#include <cmath>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <headrace/session.h>

#include "core/fail.h"
#include "python/native/arrays.h"
#include "python/native/device_tensors.h"
#include "python/native/elements.h"
#include "python/native/handles.h"

namespace headrace::python {
namespace {

using Names = std::vector<std::string>;

std::optional<std::chrono::steady_clock::time_point> deadline_in(std::optional<double> seconds) {
  constexpr double kForEver = 1e9;  // much more would overflow the clock
  if (!seconds || *seconds > kForEver) return std::nullopt;
  if (std::isnan(*seconds) || *seconds < 0) reject("the timeout cannot be {}", *seconds);
  return std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::nanoseconds>(
                                                std::chrono::duration<double>(*seconds));
}

Callable prepared(const Session& session, const Signature& signature,
                  std::optional<double> timeout) {
  std::optional<Callable> callable;
  run_interruptibly([&](std::function<bool()> should_cancel) {
    callable = session.prepare(signature, {std::move(should_cancel), deadline_in(timeout)});
  });
  return std::move(callable).value();
}

class Step {
 public:
  Step(const Session& session, const Signature& signature, bool on_device,
       std::optional<double> timeout)
      : callable_(prepared(session, signature, timeout)), on_device_(on_device) {
    for (const std::string& feed : signature.feeds)
      labels_.push_back(fmt::format("the feed for '{}'", feed));
  }

  std::vector<Tensor> run(const nb::args& values, std::optional<double> timeout = {}) const {
    if (values.size() != labels_.size()) {
      throw nb::type_error(fmt::format("this callable takes {} feeds, but was given {}",
                                       labels_.size(), values.size())
                               .c_str());
    }
    std::vector<Tensor> feeds(labels_.size());
    std::vector<nb::object> owners(labels_.size());
    for (std::size_t i = 0; i < feeds.size(); ++i) {
      if (auto on_device = borrow_device_tensor(values[i], labels_[i])) {
        feeds[i] = *std::move(on_device);
        continue;
      }
      BorrowedTensor feed = borrow_tensor(values[i], callable_.feed_types()[i].dtype, labels_[i]);
      feeds[i] = std::move(feed.tensor);
      owners[i] = std::move(feed.owner);
    }
    std::vector<Tensor> results;
    run_interruptibly([&](std::function<bool()> should_cancel) {
      callable_.run(feeds, results, {std::move(should_cancel), deadline_in(timeout), on_device_});
    });
    return results;
  }

 private:
  DroppedWithoutGil<Callable> callable_;
  bool on_device_;
  Names labels_;
};

}  // namespace

void bind_session(nb::module_& module) {
  nb::class_<Step>(module, "Step")
      .def("__call__",
           [](const Step& self, const nb::args& feeds) {
             std::vector<Tensor> results = self.run(feeds);
             return to_python(results);
           })
      .def("_call_within",
           [](const Step& self, double timeout, const nb::args& feeds) {
             std::vector<Tensor> results = self.run(feeds, timeout);
             return to_python(results);
           })
      .def("_fetch_dataset", [](const Step& self, const nb::args& feeds) {
        return FetchedDataset{self.run(feeds).at(0)};
      });

  nb::class_<PythonSession>(module, "Session")
      .def("__init__",
           [](PythonSession* self, const Scope& scope, const std::string& passes, int inter,
              int intra, const std::string& device) {
             new (self)
                 PythonSession(Session(scope.whole_module(), {passes, inter, intra, device}));
           })
      .def("with_graph",
           [](const PythonSession& self, const Scope& scope) {
             return PythonSession(self.with_module(scope.whole_module()));
           })
      .def("has_outputs",
           [](const PythonSession& self, const std::string& name) {
             const Node* node = self.module().graph.find(name);
             return !node || !node->outputs.empty() || node->op == "_Retval";
           })
      .def(
          "prepare",
          [](const PythonSession& self, const Names& feeds, const Names& fetches,
             const Names& targets, bool on_device, std::optional<double> timeout) {
            return Step(self, {feeds, fetches, targets}, on_device, timeout);
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace headrace::python
