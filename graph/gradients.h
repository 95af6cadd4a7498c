#pragma once

#include <set>
#include <string>

#include <headrace/graph.h>

// A GraphDef's registrations of gradients. We only carry them along, as attributes of functions.
namespace headrace {

/// The name of the function that computes this one's gradient.
inline constexpr const char* kGradientAttr = "_gradient_function";
/// The values of `_gradient_op_type` on the nodes whose gradient this function computes.
inline constexpr const char* kGradientOfAttr = "_gradient_of";

/// The functions of `source` that TensorFlow needs to differentiate `kept`'s main graph and what
/// that calls.
std::set<std::string> gradient_functions(const Module& source, const Module& kept);

}  // namespace headrace
