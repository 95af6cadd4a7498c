#pragma once

#include <headrace/kernel.h>

namespace headrace::cpu {

/// The kernels for particular fields, such as images and text, which the demo is built without.
void add_domain_kernels(Device& device);

}  // namespace headrace::cpu
