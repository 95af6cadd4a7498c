#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>

#include <cxxabi.h>
#include <nanobind/nanobind.h>

#include <headrace/error.h>

#include "core/process/float_mode.h"
#include "core/process/fork.h"
#include "core/process/interruption.h"

// Giving up the GIL and taking it back, in ways that are safe while the interpreter exits.
namespace headrace::python {

[[noreturn]] void sleep_for_ever();

/// For whatever may wait for the GIL, as any Python code does. If the interpreter is exiting, it
/// ends a daemon thread there by `pthread_exit`, whose unwinding would abort the process at our
/// first `noexcept`. The thread sleeps instead, as it does of itself from Python 3.14 on.
/// `call` should hold no Python object of its own, which that unwinding would drop without the GIL.
template <class Call>
auto entering_python(const Call& call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    sleep_for_ever();
  }
}

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    entering_python([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  static PyGILState_STATE take();

  ForkBarrier::Pause pause_;  // a thread that forks holds the GIL
  PyGILState_STATE state_ = take();
};

/// Set once an op has a kernel in Python. From then on, no thread may hold the GIL while it waits
/// for one of ours.
inline std::atomic<bool> kernels_may_need_gil = false;

/// For what may own threads that run kernels, and so waits for them as it goes.
template <class Owner>
struct DroppedWithoutGil : Owner {
  DroppedWithoutGil(Owner owner) : Owner(std::move(owner)) {}
  DroppedWithoutGil(DroppedWithoutGil&& other) noexcept = default;
  DroppedWithoutGil& operator=(DroppedWithoutGil&&) = delete;
  ~DroppedWithoutGil() {
    if (!kernels_may_need_gil) return;
    const WithoutGil without_gil;
    const Owner dropped = std::move(static_cast<Owner&>(*this));
  }
};

/// Says whether long work must stop: because a signal handler, which it lets run, has raised, or
/// because the interpreter is exiting. Any thread may ask.
class SignalPoll {
 public:
  bool operator()();
  /// Throws what a handler has raised, if anything.
  void rethrow() const {
    if (has_raised_) std::rethrow_exception(raised_);
  }

 private:
  std::chrono::steady_clock::time_point next_check_;  // the main thread's
  std::exception_ptr raised_;  // taken from Python, since a pass may yet run there
  std::atomic<bool> has_raised_ = false;
};

/// Calls `work(should_cancel)` without the GIL, so that other threads run and Ctrl-C is answered.
template <class Work>
void run_interruptibly(const Work& work) {
  SignalPoll poll;
  try {
    const WithoutGil without_gil;
    work(std::function<bool()>(std::ref(poll)));
  } catch (const Error&) {
    poll.rethrow();
    throw;
  }
  poll.rethrow();  // even if the work was done before it could stop
}

/// The same for work that loads, optimizes or plans graphs.
template <class Work>
void work_on_graphs(const Work& work) {
  run_interruptibly([&](const std::function<bool()>& should_cancel) {
    const DefaultFloatMode float_mode;
    const Interruption interruption(should_cancel);
    work(should_cancel);
  });
}

}  // namespace headrace::python
