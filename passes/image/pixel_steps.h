#pragma once

#include <optional>
#include <span>
#include <vector>

#include <headrace/rewriter.h>

// A pixel step cannot fail, and gives each value of an image a result that depends on nothing else:
// a cast, arithmetic with a constant scalar, an Identity, or a new first axis.
namespace headrace {

inline constexpr std::size_t kMostPixelSteps = 16;

/// The image that the node reads, if it is a pixel step.
std::optional<Value> stepped_image(const Node& node);

/// Adds the same step for another image.
Value repeat_step(Rewriter& rewriter, const Node& step, const Value& image);

/// The control inputs of all the steps.
std::vector<const Node*> awaited_by(const Graph& graph, std::span<const Node* const> steps);

}  // namespace headrace
