#pragma once

#include <headrace/attr.h>

#include "formats/allowance.h"
#include "formats/scanner.h"

namespace headrace {

/// Reads the value after "name=" into `attrs`.
void read_hr_attr(Scanner& scanner, const std::string& name, Attrs& attrs, Allowance& allowance);

}  // namespace headrace
