#pragma once

#include <map>
#include <string>

#include <headrace/graph.h>

namespace headrace {

/// On a variable's node: a part of the graph that is not in this module may change it.
inline constexpr const char* kChangedElsewhereAttr = "_changed_elsewhere";

/// By variable key, why `freeze` must leave it. Several nodes, in any of the module's graphs, may
/// stand for one variable.
std::map<std::string, std::string> obstacles_to_freezing(const Module& module);

}  // namespace headrace
