#include "ops/cpu/base/kernels.h"

namespace headrace::cpu {

void add_text_kernels(Device& /*device*/) {}

}  // namespace headrace::cpu
