#pragma once

#include <cstdint>
#include <functional>

#include <headrace/rewriter.h>

// Putting a function's body in the place of a call, with its effects and errors kept in order. A
// call that must stay, such as a recursive one, is declined with the reason.
namespace headrace {

/// The size past which inlining does not grow a graph, unless it is told another.
inline constexpr std::int64_t kMostInlinedNodes = 100'000;

/// Returns whether the call is gone. It takes a sweep of the graph, so use `inline_calls` for many.
bool inline_call(Rewriter& rewriter, const Node& call, std::int64_t max_nodes = kMostInlinedNodes);

/// Also takes the calls in the bodies that it copies, and erases the functions that are left over.
void inline_calls(Rewriter& rewriter, const std::function<bool(const Node&)>& is_wanted,
                  std::int64_t max_nodes = kMostInlinedNodes);

}  // namespace headrace
