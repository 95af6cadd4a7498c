#include "ops/cpu/base/formula_kernel.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/domain_registry.h"

namespace headrace {
namespace cpu {

// Each family has a file. They are declared only here, so that a new one recompiles little.
void add_basic_kernels(Device& device);
void add_while_kernel(Device& device);
void add_tensor_list_kernels(Device& device);
void add_tensor_array_kernels(Device& device);
void add_call_kernels(Device& device);
void add_array_kernels(Device& device);
void add_gather_kernels(Device& device);
void add_reversal_kernels(Device& device);
void add_nd_index_kernels(Device& device);
void add_masking_kernels(Device& device);
void add_top_k_kernels(Device& device);
void add_accumulation_kernels(Device& device);
void add_bitcast_kernels(Device& device);
void add_padding_kernels(Device& device);
void add_space_block_kernels(Device& device);
void add_expansion_kernels(Device& device);
void add_shape_arithmetic_kernels(Device& device);
void add_partition_kernels(Device& device);
void add_segment_kernels(Device& device);
void add_search_kernels(Device& device);
void add_guard_kernels(Device& device);
void add_elementwise_kernels(Device& device);
void add_reduction_kernels(Device& device);
void add_bincount_kernel(Device& device);
void add_matmul_kernel(Device& device);
void add_conv_kernels(Device& device);
void add_conv_gradient_kernels(Device& device);
void add_pool_kernels(Device& device);
void add_grappler_kernels(Device& device);
void add_batch_norm_gradient_kernel(Device& device);
void add_batch_norm_kernel(Device& device);
void add_attention_kernel(Device& device);
void add_softmax_kernel(Device& device);
void add_complex_kernels(Device& device);
void add_fourier_kernel(Device& device);
void add_audio_kernels(Device& device);
void add_lrn_kernel(Device& device);
void add_einsum_kernel(Device& device);
void add_loss_kernels(Device& device);
void add_resize_kernels(Device& device);
void add_suppression_kernel(Device& device);
void add_element_index_kernels(Device& device);
void add_volume_kernels(Device& device);
void add_resample_kernel(Device& device);
void add_grid_sample_kernel(Device& device);
void add_roi_align_kernel(Device& device);
void add_class_suppression_kernel(Device& device);
void add_recurrent_kernel(Device& device);
void add_quantize_kernels(Device& device);
void add_integer_product_kernels(Device& device);
void add_optional_kernels(Device& device);
void add_position_kernels(Device& device);
void add_slice_update_kernels(Device& device);
void add_special_function_kernels(Device& device);
void add_fused_kernel(Device& device);
void add_variable_kernels(Device& device);
void add_variable_slice_kernels(Device& device);
void add_optimizer_kernels(Device& device);
void add_random_kernels(Device& device);
void add_queue_kernels(Device& device);

}  // namespace cpu

void add_cpu_kernels(Device& device) {
  cpu::add_basic_kernels(device);
  cpu::add_while_kernel(device);
  cpu::add_tensor_list_kernels(device);
  cpu::add_tensor_array_kernels(device);
  cpu::add_call_kernels(device);
  cpu::add_array_kernels(device);
  cpu::add_gather_kernels(device);
  cpu::add_reversal_kernels(device);
  cpu::add_nd_index_kernels(device);
  cpu::add_masking_kernels(device);
  cpu::add_top_k_kernels(device);
  cpu::add_accumulation_kernels(device);
  cpu::add_bitcast_kernels(device);
  cpu::add_padding_kernels(device);
  cpu::add_space_block_kernels(device);
  cpu::add_expansion_kernels(device);
  cpu::add_shape_arithmetic_kernels(device);
  cpu::add_partition_kernels(device);
  cpu::add_segment_kernels(device);
  cpu::add_search_kernels(device);
  cpu::add_guard_kernels(device);
  cpu::add_elementwise_kernels(device);
  cpu::add_reduction_kernels(device);
  cpu::add_bincount_kernel(device);
  cpu::add_matmul_kernel(device);
  cpu::add_conv_kernels(device);
  cpu::add_conv_gradient_kernels(device);
  cpu::add_pool_kernels(device);
  cpu::add_grappler_kernels(device);
  cpu::add_batch_norm_gradient_kernel(device);
  cpu::add_batch_norm_kernel(device);
  cpu::add_attention_kernel(device);
  cpu::add_softmax_kernel(device);
  cpu::add_complex_kernels(device);
  cpu::add_fourier_kernel(device);
  cpu::add_audio_kernels(device);
  cpu::add_lrn_kernel(device);
  cpu::add_einsum_kernel(device);
  // Only a GPU gains from it. It must stay whole until it is placed, and still run if left here.
  device.add("_Product", [&device](const KernelSetup& setup) -> Kernel {
    return cpu::FormulaKernel(device, setup);
  });
  cpu::add_loss_kernels(device);
  cpu::add_resize_kernels(device);
  cpu::add_suppression_kernel(device);
  cpu::add_element_index_kernels(device);
  cpu::add_volume_kernels(device);
  cpu::add_resample_kernel(device);
  cpu::add_grid_sample_kernel(device);
  cpu::add_roi_align_kernel(device);
  cpu::add_class_suppression_kernel(device);
  cpu::add_recurrent_kernel(device);
  cpu::add_quantize_kernels(device);
  cpu::add_integer_product_kernels(device);
  cpu::add_optional_kernels(device);
  cpu::add_position_kernels(device);
  cpu::add_slice_update_kernels(device);
  cpu::add_special_function_kernels(device);
  cpu::add_fused_kernel(device);
  cpu::add_variable_kernels(device);
  cpu::add_variable_slice_kernels(device);
  cpu::add_optimizer_kernels(device);
  cpu::add_random_kernels(device);
  cpu::add_queue_kernels(device);
  cpu::add_domain_kernels(device);
}

}  // namespace headrace
