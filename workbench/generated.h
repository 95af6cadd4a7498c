#pragma once

#include <string_view>

#include <headrace/graph.h>

namespace headrace::workbench {

inline constexpr std::string_view kGeneratedPrefix = "generated:";

/// A file, or "generated:KIND" or "generated:KIND:SIZE" for a built-in graph: `wide` (independent
/// matrix products), `deep` (a chain of them), `variables` or `filters`.
Module load_or_generate(const std::string& source);

/// A small graph of arithmetic, comparisons, casts, reductions and products, with shared values,
/// repeated nodes and the constants that tempt a pass.
Module random_module(unsigned seed);

}  // namespace headrace::workbench
