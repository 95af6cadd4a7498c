#include "ops/shapes/schemas.h"

namespace headrace {

void add_image_ops(OpRegistry& /*ops*/) {}

}  // namespace headrace
