#include "ops/cpu/base/kernels.h"

namespace headrace::cpu {

void add_string_split_kernels(Device& device);
void add_token_join_kernels(Device& device);
void add_unicode_kernels(Device& device);
void add_bucket_kernels(Device& device);
void add_base64_kernels(Device& device);
void add_print_kernels(Device& device);
void add_table_kernels(Device& device);

void add_text_kernels(Device& device) {
  add_string_split_kernels(device);
  add_token_join_kernels(device);
  add_unicode_kernels(device);
  add_bucket_kernels(device);
  add_base64_kernels(device);
  add_print_kernels(device);
  add_table_kernels(device);
}

}  // namespace headrace::cpu
