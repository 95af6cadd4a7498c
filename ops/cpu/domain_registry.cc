#include "ops/cpu/domain_registry.h"

namespace headrace::cpu {

void add_resize_gradient_kernels(Device& device);
void add_crop_gradient_kernels(Device& device);
void add_mirror_pad_gradient_kernel(Device& device);
void add_sparse_gradient_kernels(Device& device);
void add_window_maximum_kernels(Device& device);
void add_dilation_kernels(Device& device);
void add_ctc_loss_kernel(Device& device);
void add_block_lstm_kernels(Device& device);
void add_block_gru_kernels(Device& device);
void add_fake_quant_kernels(Device& device);
void add_round_trip_kernels(Device& device);
void add_quantized_tensor_kernels(Device& device);
void add_matrix_kernels(Device& device);
void add_eigen_kernels(Device& device);
void add_band_solver_kernels(Device& device);
void add_diagonal_kernels(Device& device);
void add_example_kernels(Device& device);
void add_decode_kernels(Device& device);
void add_string_kernels(Device& device);
void add_wav_kernel(Device& device);
void add_as_string_kernel(Device& device);
void add_regex_kernels(Device& device);
void add_sparse_kernels(Device& device);
void add_text_kernels(Device& device);
void add_image_kernels(Device& device);

void add_domain_kernels(Device& device) {
  add_resize_gradient_kernels(device);
  add_crop_gradient_kernels(device);
  add_mirror_pad_gradient_kernel(device);
  add_sparse_gradient_kernels(device);
  add_window_maximum_kernels(device);
  add_dilation_kernels(device);
  add_ctc_loss_kernel(device);
  add_block_lstm_kernels(device);
  add_block_gru_kernels(device);
  add_fake_quant_kernels(device);
  add_round_trip_kernels(device);
  add_quantized_tensor_kernels(device);
  add_matrix_kernels(device);
  add_eigen_kernels(device);
  add_band_solver_kernels(device);
  add_diagonal_kernels(device);
  add_example_kernels(device);
  add_decode_kernels(device);
  add_string_kernels(device);
  add_wav_kernel(device);
  add_as_string_kernel(device);
  add_regex_kernels(device);
  add_sparse_kernels(device);
  add_text_kernels(device);
  add_image_kernels(device);
}

}  // namespace headrace::cpu
