#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

namespace headrace {

enum class ErrorCode : std::uint8_t {
  kInvalidArgument,     // a malformed graph, a wrong dtype or shape, a bad option
  kNotFound,            // no such file, node, function or pass
  kUnimplemented,       // valid in TensorFlow, but not supported here
  kFailedPrecondition,  // a variable or iterator was used before it was initialized
  kOutOfRange,          // an iterator reached its end
  kResourceExhausted,   // out of memory, or past a stated limit
  kCancelled,
  kDeadlineExceeded,
  kIo,
  kInternal,  // a pass or kernel broke its contract
};

/// The only exception that the library throws. `what()` reads from the outermost context to the
/// cause: "model.pb: node 'add' (AddV2): shapes [2] and [3] do not broadcast".
class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string cause) : code_(code), message_(std::move(cause)) {}

  ErrorCode code() const { return code_; }
  const char* what() const noexcept override { return message_.c_str(); }

  /// Puts a file, pass or node in front of the message.
  void add_context(std::string_view context) { message_.insert(0, std::string(context) + ": "); }

 private:
  ErrorCode code_;
  std::string message_;
};

/// Whether `action` finishes without an Error.
template <class Action>
bool succeeds(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace headrace
