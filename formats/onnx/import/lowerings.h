#pragma once

#include <map>

#include "formats/onnx/import/source.h"

namespace headrace::onnx::importing {

/// The lowerings of ONNX's own domain.
class Lowerings {
 public:
  /// For every opset from `since` on, up to the next that has one. An op that only gained
  /// attributes or inputs has one lowering for all.
  void add(const std::string& op, Lowering lowering, std::int64_t since = 0) {
    by_op_[op][since] = std::move(lowering);
  }
  const Lowering* find(const std::string& op, std::int64_t opset) const;

 private:
  std::map<std::string, std::map<std::int64_t, Lowering>> by_op_;
};

/// Null if we lack the op.
const Lowering* find_lowering(const proto::Node& node, std::int64_t opset);

// Each family has a file in ops/.
void add_arithmetic_lowerings(Lowerings& table);
void add_activation_lowerings(Lowerings& table);
void add_reduction_lowerings(Lowerings& table);
void add_shape_lowerings(Lowerings& table);
void add_indexing_lowerings(Lowerings& table);
void add_padding_lowerings(Lowerings& table);
void add_product_lowerings(Lowerings& table);
void add_convolution_lowerings(Lowerings& table);
void add_pool_lowerings(Lowerings& table);
void add_norm_lowerings(Lowerings& table);
void add_resampling_lowerings(Lowerings& table);
void add_recurrent_lowerings(Lowerings& table);
void add_attention_lowerings(Lowerings& table);
void add_quantized_lowerings(Lowerings& table);
void add_spectral_lowerings(Lowerings& table);
void add_loss_lowerings(Lowerings& table);
void add_random_lowerings(Lowerings& table);
void add_control_lowerings(Lowerings& table);
void add_sequence_lowerings(Lowerings& table);

}  // namespace headrace::onnx::importing
