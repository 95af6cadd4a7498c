#include "python/native/elements.h"

#include <atomic>
#include <thread>

#include <nanobind/stl/shared_ptr.h>

#include "core/fail.h"
#include "core/process/fork.h"
#include "datasets/root_iterator.h"
#include "python/native/element_form.h"
#include "python/native/native.h"

namespace headrace::python {
namespace {

/// Lets other Python threads run while it lives. If there are none it keeps the GIL, which costs
/// more to release than a small element does to read, until the work proves to be long.
class GilLoan {
 public:
  GilLoan() {
    PyThreadState* first = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    if (PyThreadState_Next(first) || kernels_may_need_gil) release();
  }
  GilLoan(const GilLoan&) = delete;
  GilLoan& operator=(const GilLoan&) = delete;
  ~GilLoan() {
    if (state_) entering_python([this] { PyEval_RestoreThread(state_); });
  }

  bool is_on_this_thread() const { return std::this_thread::get_id() == thread_; }
  void release() {
    if (!state_) state_ = PyEval_SaveThread();
  }

 private:
  std::thread::id thread_ = std::this_thread::get_id();
  PyThreadState* state_ = nullptr;
};

/// How far an iterator got, which outlasts it.
struct IterationProgress {
  std::int64_t calls = 0;
  bool has_ended = false;
};

class ElementIterator {
 public:
  ElementIterator(const FetchedDataset& dataset, nb::handle recipe, std::uint64_t seed)
      : form_(recipe),
        iterator_(std::make_unique<RootIterator>(*dataset_of(dataset.tensor), seed)) {}
  ElementIterator(const ElementIterator&) = delete;
  ElementIterator& operator=(const ElementIterator&) = delete;
  ~ElementIterator() { drop(); }

  /// Null at the end.
  nb::object next() {
    if (forks_ != fork_count()) {
      fail(ErrorCode::kFailedPrecondition,
           "an iterator cannot be used after a fork: make a new one in this process");
    }
    if (is_running_) reject("the iterator is already running, in another thread");
    if (!iterator_) return {};
    is_running_ = true;
    const auto stop = [](ElementIterator* self) {
      self->is_running_ = false;
      if (self->is_closed_) self->drop();
    };
    const std::unique_ptr<ElementIterator, decltype(stop)> stopper(this);
    ++progress->calls;
    if (read()) return form_.build(element_);
    progress->has_ended = is_closed_ = true;
    return {};
  }

  /// A `next` in another thread ends as if there were no more elements.
  void close() {
    is_closed_ = true;
    if (!is_running_) drop();
  }

  const std::shared_ptr<IterationProgress> progress = std::make_shared<IterationProgress>();

 private:
  bool read() {
    SignalPoll signals;
    try {
      GilLoan gil;
      const auto should_cancel = [&] {
        if (is_closed_) return true;
        if (!gil.is_on_this_thread()) return false;  // where Python handles no signals
        gil.release();
        return signals();
      };
      return iterator_->next(element_, std::cref(should_cancel));
    } catch (const Error&) {
      signals.rethrow();
      if (is_closed_) return false;
      throw;
    }
  }

  void drop() {
    RootIterator* iterator = iterator_.release();
    // After a fork it is left alone, since it would wait for threads that this process lacks.
    if (!iterator || forks_ != fork_count()) return;
    const GilLoan gil;
    delete iterator;
  }

  ElementForm form_;
  std::unique_ptr<RootIterator> iterator_;  // null once closed
  std::vector<Tensor> element_;
  int forks_ = fork_count();
  bool is_running_ = false;  // guarded by the GIL
  std::atomic<bool> is_closed_ = false;
};

/// Fills the type's slot, since a call through a method costs as much as the element.
PyObject* next_element(PyObject* self) noexcept {
  try {
    return nb::inst_ptr<ElementIterator>(self)->next().release().ptr();
  } catch (...) {
    // Only a bound function has its exceptions translated.
    const nb::object raise =
        nb::cpp_function([error = std::current_exception()] { std::rethrow_exception(error); });
    return PyObject_CallNoArgs(raise.ptr());
  }
}

}  // namespace

void bind_elements(nb::module_& module) {
  static const std::array<PyType_Slot, 3> slots = {
      {{Py_tp_iter, reinterpret_cast<void*>(PyObject_SelfIter)},
       {Py_tp_iternext, reinterpret_cast<void*>(next_element)},
       {0, nullptr}}};
  nb::class_<FetchedDataset>(module, "FetchedDataset")
      .def(
          "iterate",
          [](const FetchedDataset& self, nb::handle recipe, std::uint64_t seed) {
            return new ElementIterator(self, recipe, seed);
          },
          nb::arg().none(), nb::arg(), nb::rv_policy::take_ownership);
  nb::class_<ElementIterator>(module, "ElementIterator", nb::type_slots(slots.data()))
      .def("close", &ElementIterator::close)
      .def_prop_ro("_progress", [](const ElementIterator& self) { return self.progress; });
  nb::class_<IterationProgress>(module, "IterationProgress")
      .def_prop_ro("is_peek", [](const IterationProgress& self) {
        return self.calls <= 1 && !self.has_ended;
      });
}

}  // namespace headrace::python
