#include "python/native/elements.h"

#include <atomic>
#include <thread>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>

#include "core/fail.h"
#include "core/process/fork.h"
#include "datasets/state/resumable_iterator.h"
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
  struct EndTurn {
    void operator()(ElementIterator* self) const {
      self->is_running_ = false;
      if (self->is_closed_) self->drop();
    }
  };

  /// Keeps other threads out while it lives.
  std::unique_ptr<ElementIterator, EndTurn> take_turn() {
    if (is_inherited()) {
      fail(ErrorCode::kFailedPrecondition,
           "an iterator cannot be used after a fork: make a new one in this process");
    }
    if (is_running_) reject("the iterator is already running, in another thread");
    is_running_ = true;
    return std::unique_ptr<ElementIterator, EndTurn>(this);
  }

 public:
  ElementIterator(const FetchedDataset& dataset, nb::handle recipe, std::uint64_t seed)
      : form_(recipe),
        iterator_(std::make_unique<ResumableIterator>(*dataset_of(dataset.tensor), seed)) {}
  ElementIterator(const ElementIterator&) = delete;
  ElementIterator& operator=(const ElementIterator&) = delete;
  ~ElementIterator() {
    drop();
    if (is_inherited()) std::ignore = iterator_.release();
  }

  /// Null at the end.
  nb::object next() {
    const auto turn = take_turn();
    if (iterator_->is_closed()) return {};
    ++progress->calls;
    if (read()) return form_.build(element_);
    progress->has_ended = is_closed_ = true;
    return {};
  }

  nb::tuple state() {
    const auto turn = take_turn();
    IteratorState state;
    run_interruptibly([&](const auto& should_cancel) { state = iterator_->state(should_cancel); });
    const auto bytes = [](const std::string& text) { return nb::bytes(text.data(), text.size()); };
    return nb::make_tuple(bytes(state.course),
                          state.snapshot ? nb::object(bytes(*state.snapshot)) : nb::none());
  }

  /// If this fails, the iterator is closed, so that it cannot give elements from the wrong place.
  void restore(const FetchedDataset& dataset, const nb::bytes& course,
               const std::optional<nb::bytes>& snapshot) {
    const auto turn = take_turn();
    IteratorState state{{course.c_str(), course.size()}, {}};
    if (snapshot) state.snapshot.emplace(snapshot->c_str(), snapshot->size());
    is_closed_ = false;
    run_interruptibly([&](const auto& should_cancel) {
      iterator_->release_stages();
      iterator_ =
          std::make_unique<ResumableIterator>(*dataset_of(dataset.tensor), state, should_cancel);
    });
  }

  /// A `next` in another thread ends as if there were no more elements.
  void close() {
    is_closed_ = true;
    if (!is_running_) drop();
  }

  const std::shared_ptr<IterationProgress> progress = std::make_shared<IterationProgress>();

 private:
  bool is_inherited() const { return forks_ != fork_count(); }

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
    // After a fork it is left alone, since it would wait for threads that this process lacks.
    if (is_inherited() || iterator_->is_closed()) return;
    std::unique_ptr<RootIterator> stages = iterator_->release_stages();
    const GilLoan gil;
    stages.reset();
  }

  ElementForm form_;
  std::unique_ptr<ResumableIterator> iterator_;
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
  nb::class_<FetchedDataset>(module, "FetchedDataset");  // NOLINT(bugprone-unused-raii)
  nb::class_<ElementIterator>(module, "ElementIterator", nb::type_slots(slots.data()))
      .def(nb::init<const FetchedDataset&, nb::handle, std::uint64_t>(), nb::arg(),
           nb::arg().none(), nb::arg())
      .def("_state", &ElementIterator::state)
      .def("_restore", &ElementIterator::restore, nb::arg(), nb::arg(), nb::arg().none())
      .def("close", &ElementIterator::close)
      .def_prop_ro("_progress", [](const ElementIterator& self) { return self.progress; });
  module.def("has_more", [](const nb::bytes& course) {
    return ResumableIterator::has_more({course.c_str(), course.size()});
  });
  nb::class_<IterationProgress>(module, "IterationProgress")
      .def_prop_ro("is_peek", [](const IterationProgress& self) {
        return self.calls <= 1 && !self.has_ended;
      });
}

}  // namespace headrace::python
