#pragma once

#include "ops/cuda/products/region_formula.h"
#include "ops/nn/batch_norm.h"
#include "ops/shapes/extents.h"

// Images are taken as [outer, channels, inner] here, and a number for each channel as [channels,
// 1].
namespace headrace::cuda {

inline Tensor around_channels(const Tensor& images, int axis) {
  const Shape& shape = images.shape();
  return images.reshaped(
      {extent(shape, 0, axis), shape[axis], extent(shape, axis + 1, shape.rank())});
}
inline Tensor as_column(const Tensor& vector) { return vector.reshaped({vector.size(), 1}); }
inline float count_in_channel(const Tensor& images) {
  return static_cast<float>(images.shape()[0] * images.shape()[2]);
}

inline Expr converted(const Expr& x, DType dtype) {
  return x.builder().op("Cast", {x}, {{"DstT", dtype}});
}
/// A vector with a `Sum` or a `Mean` for each channel.
inline Expr by_channel(const char* reduction, const Expr& x) {
  return x.builder().op(reduction, {x, x.builder().constant(Tensor::of<int>({0, 2}))});
}

/// The statistics of a batch norm in training.
class BatchStatistics {
 public:
  explicit BatchStatistics(const BatchNorm& norm)
      : norm_(norm),
        mean_([](const std::vector<Expr>& in, RegionPlans::Inputs /*inputs*/) {
          return std::vector{by_channel("Mean", converted(in[0], DType::kFloat32))};
        }),
        variance_([](const std::vector<Expr>& in, RegionPlans::Inputs /*inputs*/) {
          const Expr gap = converted(in[0], DType::kFloat32) - in[1];
          return std::vector{by_channel("Mean", gap * gap)};
        }),
        running_([norm](const std::vector<Expr>& in, RegionPlans::Inputs inputs) {
          const float count = count_in_channel(*inputs[0]);
          std::vector running = {
              in[1] * norm.average_factor,
              in[2] * (norm.average_factor * (count / std::max(count - 1, 1.0F)))};
          for (int i = 0; i < 2 && norm.reads_statistics(); ++i)
            running[i] = running[i] + in[3 + i] * (1 - norm.average_factor);
          return running;
        }) {}

  /// The new running mean and variance, and then the batch's. Empty where fused code does not
  /// apply.
  std::vector<Tensor> operator()(const KernelContext& context) const {
    const Tensor x = around_channels(context.input(BatchNorm::kX), norm_.channel_axis());
    const std::vector<Tensor> mean = mean_({x});
    if (mean.empty()) return {};
    const std::vector<Tensor> variance = variance_({x, as_column(mean[0])});
    if (variance.empty()) return {};
    std::vector inputs = {x, mean[0], variance[0]};
    if (norm_.reads_statistics())
      inputs.insert(inputs.end(),
                    {context.input(BatchNorm::kMean), context.input(BatchNorm::kVariance)});
    std::vector<Tensor> results = running_(inputs);
    if (!results.empty()) results.insert(results.end(), {mean[0], variance[0]});
    return results;
  }

 private:
  BatchNorm norm_;
  RegionFormula mean_;
  RegionFormula variance_;
  RegionFormula running_;
};

}  // namespace headrace::cuda
