#pragma once

#include <headrace/node.h>

namespace headrace {

/// Why a constant input of a node is not the literal, or null if it is. With `is_loose`, floats may
/// be two roundings apart, and zeros of either sign.
const char* literal_mismatch(const Tensor& literal, const Node& node, std::size_t input,
                             bool is_loose);

}  // namespace headrace
