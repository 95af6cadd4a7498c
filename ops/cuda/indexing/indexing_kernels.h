#pragma once

#include "ops/cuda/kernels/kernels.h"
#include "ops/runtime/kernel_call.h"

// The ops on positions that are not generated from an index formula alone.
namespace headrace::cuda {

void add_variable_gather_kernel(KernelTable& table);
void add_slice_update_kernels(KernelTable& table);
void add_scatter_kernels(KernelTable& table);
void add_scan_kernels(KernelTable& table);

// What comes before the text of each file of kernels.

/// `index` is the dtype of the starts.
std::string block_update_definitions(std::size_t word, DType index);
/// `word` defines `T`.
std::string scatter_definitions(std::string_view word, DType index, bool adds);
std::string scan_definitions(DType dtype, bool multiplies, int team);

/// Input 0, for a kernel to change a part of. It is copied unless nothing else can read it.
inline Tensor changeable_first_input(const KernelContext& context) {
  Gpu& gpu = Gpu::current();
  const Tensor& input = context.input(0);
  return Contexts::is_last_use(context, 0) && gpu.may_overwrite(input) ? input
                                                                       : gpu.duplicate(input);
}

}  // namespace headrace::cuda
