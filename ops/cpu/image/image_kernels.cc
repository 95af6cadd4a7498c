#include "ops/cpu/base/kernels.h"

namespace headrace::cpu {

void add_image_kernels(Device& /*device*/) {}

}  // namespace headrace::cpu
