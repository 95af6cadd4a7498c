#pragma once

#include <headrace/kernel.h>
#include <headrace/pattern.h>

namespace headrace {

/// What a plugin adds to.
struct Registries {
  OpRegistry& ops;
  Device& cpu;
  PassRegistry& passes;
};

}  // namespace headrace

/// Begins a plugin's one function: `HEADRACE_PLUGIN(registries) { registries.passes.add(...); }`.
/// The number in the symbol changes whenever a plugin must be compiled again.
#define HEADRACE_PLUGIN(registries)                                  \
  extern "C" [[gnu::visibility("default")]] void headrace_plugin_v2( \
      ::headrace::Registries& registries)  // NOLINT(bugprone-macro-parentheses)
