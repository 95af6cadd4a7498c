#include "ops/cpu/base/kernels.h"

namespace headrace::cpu {

void add_sparse_kernels(Device& /*device*/) {}

}  // namespace headrace::cpu
