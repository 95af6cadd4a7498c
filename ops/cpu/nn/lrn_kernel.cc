#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/elementwise/lane_functions.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cpu {
namespace {

struct LocalResponseNorm {
  /// Does `count` of a pixel's channels, from `in` on. `squares` has theirs, and those of the
  /// `reach` channels on either side.
  void normalize(const float* __restrict in, const float* __restrict squares, float* __restrict out,
                 std::int64_t count, std::int64_t reach) const {
    // Each window is summed afresh: a running sum would keep the rounding of what has left it.
    std::copy_n(squares, count, out);
    for (std::int64_t tap = 1; tap <= 2 * reach; ++tap) {
      for (std::int64_t i = 0; i < count; ++i) out[i] += squares[tap + i];
    }
    const auto divide_by = [&, *this](const auto& power) {
      for (std::int64_t i = 0; i < count; ++i) out[i] = in[i] / power(bias + alpha * out[i]);
    };
    if (beta == 1) return divide_by([](float x) { return x; });
    if (beta == 0.5F) return divide_by([](float x) { return std::sqrt(x); });
    if (beta == 0.75F)
      return divide_by([](float x) { return std::sqrt(x) * std::sqrt(std::sqrt(x)); });
    divide_by([exponent = beta](float x) { return lane::exp(exponent * lane::log(x)); });
  }

  std::int64_t radius;
  float bias;
  float alpha;
  float beta;
};

LocalResponseNorm response_norm_of(const Node& node) {
  const DType dtype = node.outputs[0].dtype;
  if (widened(dtype) != DType::kFloat32) fail_unsupported(dtype);
  return {node.attr<std::int64_t>("depth_radius"), node.attr<float>("bias"),
          node.attr<float>("alpha"), node.attr<float>("beta")};
}

Kernel make_lrn(const KernelSetup& setup) {
  return [norm = response_norm_of(setup.node),
          dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    const Tensor input = cast(context.input(0), DType::kFloat32);
    require_rank(input.shape(), 4, "the input");
    if (input.size() == 0) return context.set_output(0, context.input(0));
    const std::int64_t depth = input.shape()[3];
    const std::int64_t reach = std::min(norm.radius, depth - 1);
    Tensor result(DType::kFloat32, input.shape());
    const float* const in = input.values<float>().data();
    float* const out = result.mutable_values<float>().data();
    // A deep pixel is done in parts, since its work may grow with the square of its depth.
    constexpr std::int64_t kMostChannels = 1024;
    const std::int64_t width = std::min(depth, kMostChannels);
    const std::int64_t parts = ceil_div(depth, width);
    const auto normalize_parts = [&](std::int64_t begin, std::int64_t end) {
      Tensor scratch = Tensor::zeros(DType::kFloat32, {width + 2 * reach});
      float* __restrict const squares = scratch.mutable_values<float>().data();
      std::int64_t pixel = begin / parts * depth;
      for (std::int64_t first = begin % parts * width; begin < end; ++begin) {
        if (parts > 1) std::fill_n(squares, scratch.size(), 0.0F);
        const std::int64_t stop = std::min(depth, first + width + reach);
        for (std::int64_t i = std::max<std::int64_t>(0, first - reach); i < stop; ++i)
          squares[reach - first + i] = in[pixel + i] * in[pixel + i];
        norm.normalize(in + pixel + first, squares, out + pixel + first,
                       std::min(width, depth - first), reach);
        first = first + width < depth ? first + width : 0;
        if (first == 0) pixel += depth;
      }
    };
    const double ns = 10 + static_cast<double>(width) * (1 + 0.2 * static_cast<double>(reach));
    context.parallel_for(input.size() / depth * parts, ns, normalize_parts);
    context.set_output(0, cast(result, dtype));
  };
}

/// For each element of NHWC images, the sum over the channels within `radius` of it.
Tensor sums_of_nearby_channels(const KernelContext& context, const Tensor& images,
                               std::int64_t radius) {
  const std::int64_t depth = images.shape()[3];
  const std::int64_t reach = std::min(radius, depth - 1);
  Tensor result = Tensor::zeros(DType::kFloat32, images.shape());
  const float* const in = images.values<float>().data();
  float* const out = result.mutable_values<float>().data();
  const auto sum_range = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t pixel = begin / depth * depth; pixel < end; pixel += depth) {
      for (std::int64_t offset = -reach; offset <= reach; ++offset) {
        const std::int64_t first = std::max({begin, pixel, pixel - offset});
        const std::int64_t last = std::min({end, pixel + depth, pixel + depth - offset});
        for (std::int64_t i = first; i < last; ++i) out[i] += in[i + offset];
      }
    }
  };
  context.parallel_for(images.size(), 0.3 * static_cast<double>(2 * reach + 1), sum_range);
  return result;
}

/// With n = bias + alpha * sum(x²), it is dy * n^-beta - 2 * alpha * beta * x * sum(dy * y / n).
Kernel make_lrn_gradient(const KernelSetup& setup) {
  return [norm = response_norm_of(setup.node)](KernelContext& context) {
    const Shape& shape = context.input(0).shape();
    require_rank(shape, 4, "the gradient");
    if (context.input(1).shape() != shape || context.input(2).shape() != shape)
      reject("both images must have the gradient's shape, {}", to_string(shape));
    if (context.input(0).size() == 0) return context.set_output(0, context.input(0));
    const Tensor gradient = cast(context.input(0), DType::kFloat32);
    const Tensor input = cast(context.input(1), DType::kFloat32);
    const Tensor output = cast(context.input(2), DType::kFloat32);
    const float* const dy = gradient.values<float>().data();
    const float* const x = input.values<float>().data();
    const float* const y = output.values<float>().data();
    const auto tabulated = [&](const auto& formula) {
      Tensor result(DType::kFloat32, shape);
      context.parallel_for(result.size(), 1,
                           [formula, to = result.mutable_values<float>().data()](std::int64_t begin,
                                                                                 std::int64_t end) {
                             const auto own = formula;  // which no store can change
                             float* __restrict const out = to;
                             for (std::int64_t i = begin; i < end; ++i) out[i] = own(i);
                           });
      return result;
    };
    const Tensor energies = sums_of_nearby_channels(
        context, tabulated([=](std::int64_t i) { return x[i] * x[i]; }), norm.radius);
    const auto divisor = [norm, energy = energies.values<float>().data()](std::int64_t i) {
      return norm.bias + norm.alpha * energy[i];
    };
    const Tensor shares = sums_of_nearby_channels(
        context, tabulated([=](std::int64_t i) { return dy[i] * y[i] / divisor(i); }), norm.radius);
    const Tensor result = tabulated([=, share = shares.values<float>().data()](std::int64_t i) {
      return dy[i] * lane::exp(-norm.beta * lane::log(divisor(i))) -
             2 * norm.alpha * norm.beta * x[i] * share[i];
    });
    context.set_output(0, cast(result, context.input(0).dtype()));
  };
}

}  // namespace

void add_lrn_kernel(Device& device) {
  device.add("LRN", make_lrn);
  device.add("LRNGrad", make_lrn_gradient);
}

}  // namespace headrace::cpu
