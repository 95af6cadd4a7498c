#pragma once

#include <map>
#include <string>

#include <headrace/graph.h>

// Telling pipelines apart without their names, which differ each time that one is built.
namespace headrace {

/// Gives kSiteAttr to the stages and random ops that lead to `last`.
void number_sites(Graph& graph, const Node& last);

/// A hash of all that decides the elements of `last`, with the values of `feeds`, which are by the
/// names of their nodes. Stored iterator states have it, so it must stay as it is.
std::uint64_t fingerprint(const Module& module, const Node& last,
                          const std::map<std::string, Tensor>& feeds);

}  // namespace headrace
