#include "ops/shapes/schemas.h"

namespace headrace {

void add_text_ops(OpRegistry& /*ops*/) {}

}  // namespace headrace
