#include "python/native/gil.h"

#include <utility>

#include <unistd.h>

namespace headrace::python {
namespace {

/// Python handles signals, and exits, on this one. After a fork it is the thread that forked.
bool is_main_thread() { return gettid() == getpid(); }

bool is_left_behind() { return Py_IsInitialized() == 0 && !is_main_thread(); }

}  // namespace

void sleep_for_ever() {
  while (true) pause();
}

PyGILState_STATE WithGil::take() {
  if (is_left_behind()) sleep_for_ever();
  return entering_python(PyGILState_Ensure);
}

bool SignalPoll::operator()() {
  if (has_raised_ || is_left_behind()) return true;
  if (!is_main_thread()) return false;
  // Taking the GIL can wait 5 ms for another thread, so it is done seldom, and never in a short
  // run.
  constexpr std::chrono::milliseconds kInterval(50);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_check_) return false;
  if (std::exchange(next_check_, now + kInterval) == std::chrono::steady_clock::time_point())
    return false;
  const WithGil with_gil;
  if (PyErr_CheckSignals() == 0) return false;
  raised_ = std::make_exception_ptr(nanobind::python_error());
  has_raised_ = true;
  return true;
}

}  // namespace headrace::python
