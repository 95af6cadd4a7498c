#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/gemm/byte_products.h"
#include "ops/cpu/gemm/convolve.h"
#include "ops/cpu/gemm/derived_weights.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

/// Throws unless the factors are bytes, and their zero points are as many as they may be.
void check_byte_factors(const KernelContext& context, std::int64_t columns) {
  for (const int input : {0, 1}) {
    if (!contains(TypeList<std::int8_t, std::uint8_t>(), context.input(input).dtype()))
      fail_unsupported(context.input(input).dtype());
  }
  if (context.input(2).size() != 1) reject("the first zero point must be a single value");
  if (const std::int64_t count = context.input(3).size(); count != 1 && count != columns)
    reject("the second zero point must have 1 or {} values, not {}", columns, count);
}

Kernel make_integer_matmul(const KernelSetup& /*setup*/) {
  return [kept = std::make_shared<DerivedWeights<PackedBytes>>()](KernelContext& context) {
    const Tensor& a = context.input(0);
    const Tensor& b = context.input(1);
    require_least_rank(a.shape(), 1, "the first factor");
    Shape shape = a.shape();
    shape.back() = matmul_shape({1, shape.back()}, false, b.shape(), false)[1];
    check_byte_factors(context, shape.back());
    Tensor& product = context.allocate_output(0, DType::kInt32, shape);
    if (product.size() == 0) return;
    multiply_bytes(context, a, cast(context.input(2), DType::kInt32).item<std::int32_t>(),
                   *kept->of(b, [&] { return PackedBytes(b); }),
                   cast(context.input(3), DType::kInt32), product);
  };
}

/// With one zero point, or one for each position along the last axis.
Tensor centred_bytes(const Tensor& bytes, const Tensor& zero_points, DType dtype) {
  Tensor values = cast(bytes, dtype);
  const Tensor zeros = cast(zero_points, dtype);
  dispatch(kFloats, dtype, [&]<class T>() {
    const std::span all = values.mutable_values<T>();
    const std::span period = zeros.values<T>();
    for (auto at = all.begin(); at != all.end(); at += std::ssize(period))
      std::transform(at, at + std::ssize(period), period.begin(), at, std::minus());
  });
  return values;
}

/// In a float that holds every partial sum exactly.
Kernel make_integer_convolution(const KernelSetup& setup) {
  return [window = Window(setup.node)](KernelContext& context) {
    if (window.channels_first()) fail(ErrorCode::kUnimplemented, "its data_format must be NHWC");
    const Shape& filter = context.input(1).shape();
    const ImageSweep sweep = window.convolve(context.input(0).shape(), filter);
    check_byte_factors(context, sweep.output_channels);
    constexpr std::int64_t kMostExactTerms = (1 << 24) / (255 * 255);
    const DType dtype = extent(filter, 0, 3) <= kMostExactTerms ? DType::kFloat32 : DType::kFloat64;
    Tensor sums(dtype, sweep.output_shape(false));
    if (sums.size() > 0) {
      convolve(context, sweep, centred_bytes(context.input(0), context.input(2), dtype),
               centred_bytes(context.input(1), context.input(3), dtype), sums.mutable_data());
    }
    context.set_output(0, cast(sums, DType::kInt32));
  };
}

}  // namespace

void add_integer_product_kernels(Device& device) {
  device.add("_IntegerMatMul", make_integer_matmul);
  device.add("_IntegerConv2D", make_integer_convolution);
}

}  // namespace headrace::cpu
