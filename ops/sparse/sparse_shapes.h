#pragma once

#include <vector>

#include <headrace/shape.h>

namespace headrace {

/// Of the indices, the values and the shape of a sparse tensor. The rank may be kUnknownDim.
inline std::vector<Shape> sparse_shapes(std::int64_t rank) {
  return {{kUnknownDim, rank}, {kUnknownDim}, {rank}};
}

}  // namespace headrace
