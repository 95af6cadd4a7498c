#pragma once

#include <headrace/kernel.h>

namespace headrace {

/// Adds the kernels of all the families below.
void add_dataset_kernels(Device& device);

void add_source_kernels(Device& device);
void add_record_source_kernels(Device& device);
void add_text_source_kernel(Device& device);
void add_table_initializer_kernels(Device& device);
void add_csv_source_kernels(Device& device);
void add_list_source_kernel(Device& device);
void add_random_source_kernels(Device& device);
void add_generator_source_kernel(Device& device);
void add_window_kernel(Device& device);
void add_grouping_kernels(Device& device);
void add_choosing_kernels(Device& device);
void add_draining_kernels(Device& device);
void add_file_kernels(Device& device);
void add_sequence_kernels(Device& device);
void add_skipping_kernels(Device& device);
void add_joining_kernels(Device& device);
void add_running_kernels(Device& device);
void add_padded_batch_kernels(Device& device);
void add_sparse_stage_kernels(Device& device);
void add_parsing_stage_kernels(Device& device);
void add_splitting_kernels(Device& device);
void add_cache_kernels(Device& device);
void add_shuffle_kernels(Device& device);
void add_seed_generator_kernels(Device& device);
void add_interleave_kernels(Device& device);
void add_parallel_kernels(Device& device);
void add_batch_kernels(Device& device);
void add_function_stage_kernels(Device& device);
void add_vectorized_kernel(Device& device);
void add_row_kernels(Device& device);
void add_iterator_kernels(Device& device);

}  // namespace headrace
