#include <headrace/ops.h>

namespace headrace {

// Each family has a file. They are declared only here, so that a new one recompiles little.
void add_basic_ops(OpRegistry& ops);
void add_call_ops(OpRegistry& ops);
void add_list_ops(OpRegistry& ops);
void add_array_ops(OpRegistry& ops);
void add_gather_ops(OpRegistry& ops);
void add_reversal_ops(OpRegistry& ops);
void add_nd_index_ops(OpRegistry& ops);
void add_masking_ops(OpRegistry& ops);
void add_top_k_ops(OpRegistry& ops);
void add_accumulation_ops(OpRegistry& ops);
void add_bitcast_ops(OpRegistry& ops);
void add_padding_ops(OpRegistry& ops);
void add_space_block_ops(OpRegistry& ops);
void add_expansion_ops(OpRegistry& ops);
void add_shape_arithmetic_ops(OpRegistry& ops);
void add_partition_ops(OpRegistry& ops);
void add_segment_ops(OpRegistry& ops);
void add_search_ops(OpRegistry& ops);
void add_guard_ops(OpRegistry& ops);
void add_fused_stage_ops(OpRegistry& ops);
void add_elementwise_ops(OpRegistry& ops);
void add_reduction_ops(OpRegistry& ops);
void add_nn_ops(OpRegistry& ops);
void add_complex_ops(OpRegistry& ops);
void add_spectral_ops(OpRegistry& ops);
void add_lrn_op(OpRegistry& ops);
void add_einsum_op(OpRegistry& ops);
void add_loss_ops(OpRegistry& ops);
void add_resize_ops(OpRegistry& ops);
void add_suppression_ops(OpRegistry& ops);
void add_window_ops(OpRegistry& ops);
void add_grappler_ops(OpRegistry& ops);
void add_batch_norm_gradient_ops(OpRegistry& ops);
void add_batch_norm_ops(OpRegistry& ops);
void add_element_index_ops(OpRegistry& ops);
void add_volume_ops(OpRegistry& ops);
void add_resampling_ops(OpRegistry& ops);
void add_recurrent_op(OpRegistry& ops);
void add_attention_op(OpRegistry& ops);
void add_quantized_ops(OpRegistry& ops);
void add_matrix_ops(OpRegistry& ops);
void add_fused_op(OpRegistry& ops);
void add_parsing_ops(OpRegistry& ops);
void add_string_ops(OpRegistry& ops);
void add_file_ops(OpRegistry& ops);
void add_sparse_ops(OpRegistry& ops);
void add_text_ops(OpRegistry& ops);
void add_image_ops(OpRegistry& ops);
void add_variable_ops(OpRegistry& ops);
void add_variable_slice_ops(OpRegistry& ops);
void add_optimizer_ops(OpRegistry& ops);
void add_random_ops(OpRegistry& ops);
void add_queue_ops(OpRegistry& ops);
void add_dataset_ops(OpRegistry& ops);

OpRegistry& op_registry() {
  // Never destroyed: graphs in other static objects point into it.
  static OpRegistry* const registry = [] {
    auto* ops = new OpRegistry;
    add_basic_ops(*ops);
    add_call_ops(*ops);
    add_list_ops(*ops);
    add_array_ops(*ops);
    add_gather_ops(*ops);
    add_reversal_ops(*ops);
    add_nd_index_ops(*ops);
    add_masking_ops(*ops);
    add_top_k_ops(*ops);
    add_accumulation_ops(*ops);
    add_bitcast_ops(*ops);
    add_padding_ops(*ops);
    add_space_block_ops(*ops);
    add_expansion_ops(*ops);
    add_shape_arithmetic_ops(*ops);
    add_partition_ops(*ops);
    add_segment_ops(*ops);
    add_search_ops(*ops);
    add_guard_ops(*ops);
    add_fused_stage_ops(*ops);
    add_elementwise_ops(*ops);
    add_reduction_ops(*ops);
    add_nn_ops(*ops);
    add_complex_ops(*ops);
    add_spectral_ops(*ops);
    add_lrn_op(*ops);
    add_einsum_op(*ops);
    add_loss_ops(*ops);
    add_resize_ops(*ops);
    add_suppression_ops(*ops);
    add_window_ops(*ops);
    add_grappler_ops(*ops);
    add_batch_norm_gradient_ops(*ops);
    add_batch_norm_ops(*ops);
    add_element_index_ops(*ops);
    add_volume_ops(*ops);
    add_resampling_ops(*ops);
    add_recurrent_op(*ops);
    add_attention_op(*ops);
    add_quantized_ops(*ops);
    add_matrix_ops(*ops);
    add_fused_op(*ops);
    add_parsing_ops(*ops);
    add_string_ops(*ops);
    add_file_ops(*ops);
    add_sparse_ops(*ops);
    add_text_ops(*ops);
    add_image_ops(*ops);
    add_variable_ops(*ops);
    add_variable_slice_ops(*ops);
    add_optimizer_ops(*ops);
    add_random_ops(*ops);
    add_queue_ops(*ops);
    add_dataset_ops(*ops);
    return ops;
  }();
  return *registry;
}

}  // namespace headrace
