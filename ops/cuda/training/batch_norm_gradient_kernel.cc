#include "ops/cuda/runtime/launch.h"
#include "ops/cuda/training/batch_statistics.h"

namespace headrace::cuda {
namespace {

class BatchNormGradient {
 public:
  explicit BatchNormGradient(const GpuSetup& setup)
      : otherwise_(on_the_host(setup)),
        format_(setup.node.attr<std::string>("data_format")),
        sums_(channel_sums),
        gradients_(std::bind_front(gradients, setup.node.attr<bool>("is_training"),
                                   setup.node.attr<float>("epsilon"))) {}

  void operator()(KernelContext& context) const {
    const Shape& shape = context.input(kX).shape();
    if (!is_ordinary(context)) return otherwise_(context);
    std::vector<Tensor> inputs;
    for (const Input input : {kDy, kX})
      inputs.push_back(around_channels(context.input(input), channel_axis()));
    for (const Input input : {kScale, kMean, kVariance})
      inputs.push_back(as_column(context.input(input)));
    const std::vector<Tensor> sums = sums_(inputs);
    for (const Tensor& sum : sums) inputs.push_back(as_column(sum));
    const std::vector<Tensor> results = sums.empty() ? sums : gradients_(inputs);
    if (results.empty()) return otherwise_(context);
    context.set_output(0, results[0].reshaped(shape));
    context.set_output(1, results[1].reshaped(sums[0].shape()));
    context.set_output(2, sums[0]);
    for (const int unused : {3, 4})
      context.set_output(unused, Gpu::current().allocate(DType::kFloat32, {0}));
  }

 private:
  /// The op's, and then the results of `channel_sums`.
  enum Input : std::uint8_t { kDy, kX, kScale, kMean, kVariance, kSum, kMoment };

  static Expr centered(const std::vector<Expr>& in) {
    return converted(in[kX], DType::kFloat32) - in[kMean];
  }

  static std::vector<Expr> channel_sums(const std::vector<Expr>& in,
                                        RegionPlans::Inputs /*inputs*/) {
    const Expr dy = converted(in[kDy], DType::kFloat32);
    return {by_channel("Sum", dy), by_channel("Sum", dy * centered(in))};
  }

  /// Those of x and of the scale. Only in training do the statistics move with x.
  static std::vector<Expr> gradients(bool is_training, float epsilon, const std::vector<Expr>& in,
                                     RegionPlans::Inputs inputs) {
    const Expr variance = in[kVariance] + epsilon;
    const Expr root = variance.builder().op("Rsqrt", {variance});
    const float count = count_in_channel(*inputs[kX]);
    Expr dy = converted(in[kDy], DType::kFloat32);
    if (is_training) dy = dy - in[kSum] / count - in[kMoment] / variance / count * centered(in);
    return {converted(in[kScale] * root * dy, in[kX].dtype()), in[kMoment] * root};
  }

  int channel_axis() const { return static_cast<int>(format_.find('C')); }

  /// Whether the shapes fit, and nothing is empty.
  bool is_ordinary(const KernelContext& context) const {
    const Shape& shape = context.input(kX).shape();
    const auto is_by_channel = [&](Input input) {
      return context.input(input).shape() == Shape{shape[channel_axis()]};
    };
    return shape.rank() == std::ssize(format_) && shape == context.input(kDy).shape() &&
           shape.num_elements() > 0 &&
           std::ranges::all_of(std::array{kScale, kMean, kVariance}, is_by_channel);
  }

  Kernel otherwise_;  // first, since making it checks the attributes
  std::string format_;
  RegionFormula sums_;
  RegionFormula gradients_;
};

}  // namespace

void add_batch_norm_gradient_kernel(KernelTable& table) {
  const auto make = [](const GpuSetup& setup) -> Kernel { return BatchNormGradient(setup); };
  for (const char* op : {"FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"})
    table.add(op, {make, {}, needs_dtype(kHalves | TypeList<float>())});
}

}  // namespace headrace::cuda
