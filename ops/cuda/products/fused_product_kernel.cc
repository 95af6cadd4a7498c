#include "ops/cuda/products/blas_lt.h"
#include "ops/cuda/products/matrix_views.h"
#include "ops/cuda/products/region_formula.h"
#include "ops/cuda/runtime/launch.h"

namespace headrace::cuda {
namespace {

class FusedProductKernel {
 public:
  explicit FusedProductKernel(const GpuSetup& setup)
      : op_(setup.node),
        allows_tf32_(allows_tf32(setup.node)),
        epilogue_([activation = op_.activation](const std::vector<Expr>& in,
                                                RegionPlans::Inputs /*inputs*/) {
          return std::vector{activated(in[0] + in[1], activation)};
        }),
        otherwise_(on_the_host(setup)) {}

  void operator()(KernelContext& context) const {
    Tensor result = is_ordinary(context) ? evaluate(context) : Tensor();
    if (!result.has_value()) return otherwise_(context);
    context.set_output(0, std::move(result));
  }

 private:
  AxesView factor(const KernelContext& context, int side) const {
    return {context.input(side), op_.factor_axes[side]};
  }

  /// Whether the shapes fit, and nothing is empty.
  bool is_ordinary(const KernelContext& context) const {
    Shape shape;
    return succeeds([&] {
             shape = batched_product_shape(factor(context, 0).shape, factor(context, 1).shape);
           }) &&
           context.input(0).size() > 0 && context.input(1).size() > 0 &&
           shape.rank() == op_.result_axes.size() &&
           (!op_.has_bias || context.input(FusedProduct::kBias).shape() == Shape{shape.back()});
  }

  /// No value where the GPU cannot do it.
  Tensor evaluate(const KernelContext& context) const {
    const std::optional<ViewedProduct> product =
        ViewedProduct::of(factor(context, 0), factor(context, 1));
    if (!product) return {};
    if (!op_.has_bias) return product->run(op_.result_axes, allows_tf32_);
    const Tensor& bias = context.input(FusedProduct::kBias);
    if (Tensor result = in_one_call(*product, bias); result.has_value()) return result;
    const Tensor sums = product->run(op_.result_axes, allows_tf32_);
    const std::vector<Tensor> results =
        sums.has_value() ? epilogue_({sums, bias}) : std::vector<Tensor>();
    return results.empty() ? Tensor() : results[0];
  }

  Tensor in_one_call(const ViewedProduct& product, const Tensor& bias) const {
    // cuBLASLt does not say how accurate its tanh is, and the hardware's has about the bits of
    // TF32.
    const bool is_too_rough = op_.activation == FusedProduct::Activation::kGelu &&
                              !is_half(bias.dtype()) && !allows_tf32_;
    if (is_too_rough || widened(bias.dtype()) != DType::kFloat32 ||
        !std::ranges::is_sorted(op_.result_axes))
      return {};
    const Shape& shape = product.shape;
    Tensor output = Gpu::current().allocate(bias.dtype(), shape);
    const ProductSizes sizes = product.sizes_for(
        {output, Matrices::Form::kPlain, shape.back(), shape[shape.rank() - 2] * shape.back()});
    const bool is_done =
        sizes.count == 1 &&
        multiply_with_epilogue({product.a, product.b, sizes, bias, op_.activation, allows_tf32_},
                               output);
    return is_done ? output : Tensor();
  }

  FusedProduct op_;
  bool allows_tf32_;
  RegionFormula epilogue_;
  Kernel otherwise_;
};

}  // namespace

void add_fused_product_kernel(KernelTable& table) {
  table.add("_Product", {[](const GpuSetup& setup) -> Kernel { return FusedProductKernel(setup); },
                         {},
                         product_obstacle});
}

}  // namespace headrace::cuda
