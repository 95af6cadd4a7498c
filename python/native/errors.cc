#include <cstring>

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
    case ErrorCode::kDeadlineExceeded:
      return "DeadlineExceededError";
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
    // A Ctrl-C that stopped a pass in Python is raised again, as what it was.
    if (error.code() == ErrorCode::kCancelled && PyErr_CheckSignals() != 0) return;
    // A message may quote a name from a file, which need not be UTF-8.
    const nb::object message = nb::steal(PyUnicode_DecodeUTF8(
        error.what(), static_cast<Py_ssize_t>(std::strlen(error.what())), "backslashreplace"));
    const nb::object type = nb::module_::import_("headrace._errors").attr(class_name(error.code()));
    PyErr_SetObject(type.ptr(), message.ptr());
  }
}

}  // namespace

void throw_as_error(const nb::python_error& error, ErrorCode code) {
  if (error.matches(PyExc_KeyboardInterrupt)) {
    PyErr_SetInterrupt();
    throw Error(ErrorCode::kCancelled, "interrupted");
  }
  const nb::object lines = entering_python(
      [&] { return nb::module_::import_("traceback").attr("format_exception")(error.value()); });
  const nb::object text = nb::str("").attr("join")(lines).attr("rstrip")();
  const nb::bytes bytes(text.attr("encode")("utf-8", "backslashreplace"));
  throw Error(code, {bytes.c_str(), bytes.size()});
}

void bind_errors() { nb::register_exception_translator(translate); }

}  // namespace headrace::python
