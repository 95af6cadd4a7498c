#pragma once

#include <optional>
#include <vector>

#include <headrace/graph.h>

// What passes must know of a few ops exactly as their kernels do, and so ask the ops' own code.
namespace headrace {

/// Whether a StridedSlice is sure to give its input as it is.
bool selects_everything(const Node& strided_slice);

/// Of an If or a Case.
std::vector<FunctionRef> branches_of(const Node& conditional);
FunctionRef branch_chosen_by(const Tensor& choice, const Node& conditional);

/// The attributes of a FusedBatchNorm of any version.
struct BatchNormSettings {
  enum Input : std::uint8_t { kX, kScale, kOffset, kMean, kVariance };

  int rank;
  int channel_axis;
  bool is_training;
  float epsilon;
};
bool is_batch_norm(const Node& node);
BatchNormSettings batch_norm_settings(const Node& batch_norm);
/// Throws unless the shapes of the inputs fit together.
std::int64_t batch_norm_channels(const Node& batch_norm);

/// What an inexact pass can allow the kernel of a product.
enum class Freedom : std::uint8_t { kTf32, kFlush, kWinograd };
/// Its attributes with that allowed. Nothing if it is already.
std::optional<Attrs> with_freedom(const Node& product, Freedom freedom);

/// For a copy of a function with other parameters, which its registered gradient does not fit.
void forget_gradient(Function& function);

}  // namespace headrace
