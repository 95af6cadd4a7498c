#pragma once

#include <map>
#include <string>

#include <headrace/graph.h>
#include <headrace/variables.h>

// Variables that come with their values, as a SavedModel's do.
namespace headrace {

/// On a variable's node: the tensor that the variable holds when a session first uses it.
inline constexpr const char* kInitialValueAttr = "_initial_value";
/// In its place: why that tensor could not be had. A run that needs the variable fails with this.
inline constexpr const char* kLostValueAttr = "_lost_value";

/// By variable key: a tensor, or a string that says why there is none.
using InitialValues = std::map<std::string, Attr>;

/// Puts them on the variables' nodes, in the functions too.
void set_initial_values(Module& module, const InitialValues& values);

}  // namespace headrace
