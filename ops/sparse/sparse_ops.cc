#include "ops/shapes/schemas.h"

namespace headrace {

void add_sparse_ops(OpRegistry& /*ops*/) {}

}  // namespace headrace
