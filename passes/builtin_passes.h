#pragma once

#include <headrace/pass.h>

namespace headrace {

Pass attention_fusion_pass();
Pass batch_norm_folding_pass();
Pass branch_folding_pass();
Pass composite_expansion_pass();
Pass constant_folding_pass();
Pass constant_regrouping_pass();
Pass crop_pushdown_pass();
Pass cse_pass();
Pass dead_code_pass();
Pass einsum_lowering_pass();
Pass elementwise_fusion_pass();
Pass epilogue_fusion_pass();
Pass filter_fusion_pass();
Pass fma_contraction_pass();
Pass freeze_pass();
Pass gpu_attention_fusion_pass();
Pass gpu_product_fusion_pass();
Pass identity_elimination_pass();
Pass inline_pass();
Pass invariant_hoisting_pass();
Pass map_batch_fusion_pass();
Pass map_filter_fusion_pass();
Pass map_fusion_pass();
Pass noop_elimination_pass();
Pass padding_folding_pass();
Pass quantize_weights_pass();
Pass reduction_fusion_pass();
Pass reshape_sinking_pass();
Pass resize_fusion_pass();
Pass shape_propagation_pass();
Pass simplify_pass();
Pass shard_pushdown_pass();
Pass slice_pushdown_pass();
Pass subnormal_flushing_pass();
Pass tf32_pass();
Pass transpose_folding_pass();
Pass transpose_sinking_pass();
Pass vectorize_pass();
Pass winograd_pass();

}  // namespace headrace
