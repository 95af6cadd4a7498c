#pragma once

#include <string>

namespace headrace::cuda {

/// One of NVIDIA's large libraries, loaded only once a graph needs it, and never unloaded. A host
/// that lacks it loses nothing else.
class Library {
 public:
  explicit Library(std::string file) : file_(std::move(file)) {}

  /// Null if it is missing, which `problem` then says.
  template <class Pointer>
  Pointer find(const char* name) {
    return reinterpret_cast<Pointer>(find_symbol(name));
  }
  /// Empty while all functions have been found.
  const std::string& problem() const { return problem_; }

 private:
  void* find_symbol(const char* name);

  std::string file_;
  void* handle_ = nullptr;
  std::string problem_;
};

/// Declares a member with the name and type of a function, found in the member `library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator
#define HEADRACE_IMPORT(name) decltype(&::name) name = library.find<decltype(&::name)>(#name)

}  // namespace headrace::cuda
