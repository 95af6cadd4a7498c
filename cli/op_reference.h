#pragma once

#include <string>

namespace headrace::cli {

/// The text of docs/reference/ops.md, which is the same whether or not CUDA was built.
std::string op_reference();

}  // namespace headrace::cli
