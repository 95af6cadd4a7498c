#include "ops/cpu/base/kernels.h"

namespace headrace::cpu {

void add_color_kernels(Device& device);
void add_decoder_kernels(Device& device);
void add_distorted_box_kernels(Device& device);
void add_encoder_kernels(Device& device);
void add_filtered_resize_kernels(Device& device);
void add_histogram_kernel(Device& device);
void add_patch_kernel(Device& device);
void add_projective_kernels(Device& device);

void add_image_kernels(Device& device) {
  add_color_kernels(device);
  add_decoder_kernels(device);
  add_distorted_box_kernels(device);
  add_encoder_kernels(device);
  add_filtered_resize_kernels(device);
  add_histogram_kernel(device);
  add_patch_kernel(device);
  add_projective_kernels(device);
}

}  // namespace headrace::cpu
