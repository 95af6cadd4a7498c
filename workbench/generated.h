#pragma once

#include <string_view>

#include <headrace/graph.h>

namespace headrace::workbench {

inline constexpr std::string_view kGeneratedPrefix = "generated:";

/// A file, or "generated:KIND" or "generated:KIND:SIZE" for a built-in graph: `wide` (independent
/// matrix products), `deep` (a chain of them), `variables` or `filters`.
Module load_or_generate(const std::string& source);

}  // namespace headrace::workbench
