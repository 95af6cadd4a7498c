#pragma once

#include <optional>
#include <string>

#include <headrace/graph.h>

// `.hr` text for reading, not for reading back: long values end in "...", and origins are left out.
namespace headrace {

/// Nothing where the exact text will do, since the module's constants are small.
std::optional<std::string> summarize_module(const Module& module);
std::string summarize_node(const Graph& graph, const Node& node);
/// " axis=1 keep_dims=true".
std::string summarize_attrs(const Node& node);
/// "1,2,3".
std::string summarize_values(const Tensor& tensor);

/// At most that many bytes and "...", cut between UTF-8 characters.
std::string cut_text(std::string_view text, std::size_t most_bytes);

}  // namespace headrace
