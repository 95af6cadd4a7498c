#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <headrace/formats.h>

#include "formats/allowance.h"

// The reader and the writer of each graph format.
namespace headrace {

/// By the extension.
std::optional<GraphFormat> format_of(const std::filesystem::path& path);

/// `parse_module` and `serialize_module`, under other limits.
Module read_module(std::string_view bytes, GraphFormat format, const OpRegistry& ops,
                   Allowance allowance);
std::string write_module(const Module& module, GraphFormat format, Allowance allowance);

Module read_graph_def(std::string bytes, bool is_text, const OpRegistry& ops, Allowance& allowance);
std::string write_graph_def(const Module& module, bool is_text, Allowance& allowance);
Module read_hr(std::string_view text, const OpRegistry& ops, Allowance& allowance);
std::string write_hr(const Module& module, Allowance& allowance);
std::string write_dot(const Module& module);

/// Up to this GraphDef version, a placeholder's empty shape means unknown rather than scalar.
inline constexpr int kLastProducerWithoutScalarPlaceholders = 21;
/// A function's outputs have names of their own, which the nodes for them carry with these added.
inline constexpr std::string_view kResultSuffix = "_RetVal";
inline constexpr std::string_view kTargetSuffix = "_Target";

/// Version 2 adds a model's interface. A graph without one is still written as version 1.
inline constexpr int kHrVersion = 2;

}  // namespace headrace
