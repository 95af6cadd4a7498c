#pragma once

#include <headrace/op_def.h>

namespace headrace {

/// The process's ops: the built-in ones, and those that have been added to it.
OpRegistry& op_registry();

}  // namespace headrace
