#pragma once

#include <string>
#include <string_view>

#include <headrace/graph.h>

// The reader and the writer of each graph format.
namespace headrace {

Module read_graph_def(std::string_view bytes, bool is_text, const OpRegistry& ops);
std::string write_graph_def(const Module& module, bool is_text);
Module read_hr(std::string_view text, const OpRegistry& ops);
std::string write_hr(const Module& module);
/// A node's `.hr` line for reading, not for reading back: no origins, and long tensors cut short.
std::string summarize_node(const Graph& graph, const Node& node, std::int64_t most_values);
std::string write_dot(const Module& module);

/// Up to this GraphDef version, a placeholder's empty shape means unknown rather than scalar.
inline constexpr int kLastProducerWithoutScalarPlaceholders = 21;
/// A function's outputs have names of their own, which the nodes for them carry with these added.
inline constexpr std::string_view kResultSuffix = "_RetVal";
inline constexpr std::string_view kTargetSuffix = "_Target";

inline constexpr int kHrVersion = 1;

}  // namespace headrace
