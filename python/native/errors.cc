#include <cstring>
#include <utility>

#include "python/native/native.h"

namespace headrace::python {
namespace {

const char* class_name(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
      return "InvalidArgumentError";
    case ErrorCode::kNotFound:
      return "NotFoundError";
    case ErrorCode::kUnimplemented:
      return "UnimplementedError";
    case ErrorCode::kFailedPrecondition:
      return "FailedPreconditionError";
    case ErrorCode::kOutOfRange:
      return "OutOfRangeError";
    case ErrorCode::kResourceExhausted:
      return "ResourceExhaustedError";
    case ErrorCode::kCancelled:
      return "CancelledError";
    case ErrorCode::kIo:
      return "IoError";
    case ErrorCode::kInternal:
      break;
  }
  return "InternalError";
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A message may quote a name from a file, which need not be UTF-8.
    const nb::object message = nb::steal(PyUnicode_DecodeUTF8(
        error.what(), static_cast<Py_ssize_t>(std::strlen(error.what())), "backslashreplace"));
    const nb::object type = nb::module_::import_("headrace._errors").attr(class_name(error.code()));
    PyErr_SetObject(type.ptr(), message.ptr());
  }
}

}  // namespace

void bind_errors() { nb::register_exception_translator(translate); }

bool SignalPoll::operator()() {
  // Taking the GIL can wait 5 ms for another thread, so it is done seldom, and never in a short
  // run.
  constexpr std::chrono::milliseconds kInterval(50);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_check_) return false;
  if (std::exchange(next_check_, now + kInterval) == std::chrono::steady_clock::time_point())
    return false;
  const nb::gil_scoped_acquire acquire;
  has_raised_ = PyErr_CheckSignals() != 0;
  return has_raised_;
}

}  // namespace headrace::python
