#pragma once

namespace headrace {

/// The cores that this process may use.
int core_count();

}  // namespace headrace
