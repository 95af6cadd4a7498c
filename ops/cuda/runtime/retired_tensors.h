#pragma once

#include <headrace/tensor.h>

// A library that took a result through DLPack may drop it while a stream that we know nothing of
// still reads it. So its memory is not reused until the whole device has been idle.
namespace headrace::cuda {

void retire_tensor(Tensor lent);

/// Waits for the device, if there are any.
void free_retired_tensors();

}  // namespace headrace::cuda
