#pragma once

#include <optional>

#include <headrace/shape.h>

namespace headrace {

/// The shape of both results of a TopK.
Shape top_k_shape(const Shape& input, std::optional<std::int64_t> k);
Shape in_top_k_shape(const Shape& predictions, const Shape& targets);

}  // namespace headrace
