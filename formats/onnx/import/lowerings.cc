#include "formats/onnx/import/lowerings.h"

#include "formats/onnx/import/context.h"

namespace headrace::onnx::importing {

const Lowering* Lowerings::find(const std::string& op, std::int64_t opset) const {
  const auto versions = by_op_.find(op);
  if (versions == by_op_.end()) return nullptr;
  const auto later = versions->second.upper_bound(opset);
  return later == versions->second.begin() ? nullptr : &std::prev(later)->second;
}

const Lowering* find_lowering(const proto::Node& node, std::int64_t opset) {
  static const Lowerings& all = *[] {
    auto* table = new Lowerings;
    for (const auto add :
         {add_arithmetic_lowerings, add_activation_lowerings, add_reduction_lowerings,
          add_shape_lowerings, add_indexing_lowerings, add_padding_lowerings, add_product_lowerings,
          add_convolution_lowerings, add_pool_lowerings, add_norm_lowerings,
          add_resampling_lowerings, add_recurrent_lowerings, add_attention_lowerings,
          add_quantized_lowerings, add_spectral_lowerings, add_loss_lowerings, add_random_lowerings,
          add_control_lowerings, add_sequence_lowerings})
      add(*table);
    return table;
  }();
  return domain_of(node.domain()).empty() ? all.find(node.op_type(), opset) : nullptr;
}

}  // namespace headrace::onnx::importing
