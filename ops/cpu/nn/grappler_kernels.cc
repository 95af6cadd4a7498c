#include <numbers>

#include <fmt/ranges.h>

#include "ops/cpu/base/kernels.h"
#include "ops/cpu/elementwise/broadcast.h"
#include "ops/cpu/gemm/images.h"
#include "ops/cpu/gemm/product.h"

// The products that TensorFlow's optimizer fuses with a bias or a batch norm, then perhaps with an
// addition, and then perhaps with an activation.
namespace headrace::cpu {
namespace {

class GrapplerTail {
 public:
  explicit GrapplerTail(const Node& node)
      : epsilon_(node.attr<float>("epsilon")), alpha_(node.attr<float>("leakyrelu_alpha")) {
    const auto ops = node.list_attr<std::string>("fused_ops");
    auto next = ops.begin();
    const auto take = [&](std::string_view op) {
      const bool is_next = next != ops.end() && *next == op;
      if (is_next) ++next;
      return is_next;
    };
    const bool has_bias = take("BiasAdd");
    has_norm_ = !has_bias && take("FusedBatchNorm");
    has_addend_ = has_bias && (take("Add") || take("AddV2"));
    for (const char* op :
         {"Relu", "Relu6", "Elu", "LeakyRelu", "Tanh", "Sigmoid", "GeluExact", "GeluApproximate"}) {
      if (activation_.empty() && take(op)) activation_ = op;
    }
    if (next != ops.end() || (!has_bias && !has_norm_))
      fail(ErrorCode::kUnimplemented, "fused_ops [{}] are not supported", fmt::join(ops, ","));
    if (std::ssize(node.inputs) != kFirst + vector_count() + int{has_addend_}) {
      reject("fused_ops [{}] take {} arguments, not {}", fmt::join(ops, ","),
             vector_count() + int{has_addend_}, node.inputs.size() - kFirst);
    }
  }

  /// Images have their channels last, also `addend`, which is what `addend_input()` holds.
  Tensor run(const KernelContext& context, const Product& product, const Tensor& x,
             const Shape& shape, const Tensor& addend) const {
    std::array<Tensor, 4> vectors;
    for (int i = 0; i < vector_count(); ++i) {
      vectors[i] = cast(context.input(kFirst + i), x.dtype());
      biased_shape(shape, vectors[i].shape(), false);
    }
    if (has_addend_ && addend.shape() != shape)
      reject("cannot add {} to a result of {}", to_string(addend.shape()), to_string(shape));
    const Rectifier rectifier = activation_ == "Relu"    ? Rectifier::kRelu
                                : activation_ == "Relu6" ? Rectifier::kRelu6
                                                         : Rectifier::kNone;
    Tensor result(x.dtype(), shape);
    const Finish finish{vectors[0].data(), has_addend_ ? addend.data() : nullptr, rectifier};
    product(context, x, cast(context.input(1), x.dtype()), result.mutable_data(),
            {has_norm_ ? Finish() : finish});
    if (has_norm_) return activated(context, normalized(context, result, vectors));
    return rectifier == Rectifier::kNone ? activated(context, result) : result;
  }

  /// -1 if there is none.
  int addend_input() const { return has_addend_ ? kFirst + 1 : -1; }

 private:
  static constexpr int kFirst = 2;  // of the inputs that follow the factors

  int vector_count() const { return has_norm_ ? 4 : 1; }

  /// `y` must broadcast into `x`.
  static Tensor apply(const KernelContext& context, std::string_view op, const Tensor& x,
                      const Tensor& y = {}) {
    Tensor result(x.dtype(), x.shape());
    const std::array operands = {&x, &y};
    run_broadcast(context, find_loop(op, x.dtype()),
                  std::span(operands).first(y.has_value() ? 2 : 1), x.dtype(), x.shape(),
                  result.mutable_data());
    return result;
  }

  static Tensor apply(const KernelContext& context, std::string_view op, const Tensor& x,
                      double y) {
    return apply(context, op, x, cast(Tensor::scalar(y), x.dtype()));
  }

  Tensor normalized(const KernelContext& context, const Tensor& x,
                    const std::array<Tensor, 4>& vectors) const {
    const auto& [scale, offset, mean, variance] = vectors;
    const Tensor factor =
        apply(context, "Mul", scale,
              apply(context, "Rsqrt", apply(context, "AddV2", variance, epsilon_)));
    return apply(context, "AddV2", apply(context, "Mul", apply(context, "Sub", x, mean), factor),
                 offset);
  }

  Tensor activated(const KernelContext& context, const Tensor& x) const {
    if (activation_.empty()) return x;
    if (activation_ == "LeakyRelu") return apply(context, activation_, x, alpha_);
    if (!activation_.starts_with("Gelu")) return apply(context, activation_, x);
    Tensor curve;
    if (activation_ == "GeluExact") {
      curve = apply(context, "Erf", apply(context, "Mul", x, 1 / std::numbers::sqrt2));
    } else {
      const Tensor cubic =
          apply(context, "Mul", apply(context, "Mul", apply(context, "Square", x), x), 0.044715);
      curve = apply(context, "Tanh",
                    apply(context, "Mul", apply(context, "AddV2", x, cubic),
                          std::numbers::sqrt2 * std::numbers::inv_sqrtpi));
    }
    return apply(context, "Mul", apply(context, "Mul", x, 0.5),
                 apply(context, "AddV2", curve, 1.0));
  }

  double epsilon_;
  double alpha_;
  bool has_norm_ = false;
  bool has_addend_ = false;
  std::string activation_;
};

void require_float_result(const Node& node) {
  if (!contains(kFloats | kHalves, node.outputs[0].dtype)) fail_unsupported(node.outputs[0].dtype);
}

Kernel make_grappler_matmul(const KernelSetup& setup) {
  const Node& node = setup.node;
  require_float_result(node);
  return [tail = GrapplerTail(node), product = matmul_product(node),
          transpose_a = node.attr<bool>("transpose_a"),
          transpose_b = node.attr<bool>("transpose_b")](KernelContext& context) {
    const DType dtype = context.input(0).dtype();
    const Tensor a = cast(context.input(0), widened(dtype));
    const Shape shape = matmul_shape(a.shape(), transpose_a, context.input(1).shape(), transpose_b);
    const int input = tail.addend_input();
    const Tensor addend = input < 0 ? Tensor() : cast(context.input(input), a.dtype());
    context.set_output(0, cast(tail.run(context, product, a, shape, addend), dtype));
  };
}

Kernel make_grappler_convolution(const KernelSetup& setup) {
  const Node& node = setup.node;
  require_float_result(node);
  return [tail = GrapplerTail(node), product = conv2d_product(node),
          window = Window(node)](KernelContext& context) {
    const ImageSweep sweep = window.convolve(context.input(0).shape(), context.input(1).shape());
    const int input = tail.addend_input();
    const Tensor addend = input < 0 ? Tensor() : working_image(context, window, input);
    output_image(context, window,
                 tail.run(context, product, working_image(context, window, 0),
                          sweep.output_shape(false), addend),
                 context.input(0).dtype());
  };
}

}  // namespace

void add_grappler_kernels(Device& device) {
  device.add("_FusedMatMul", make_grappler_matmul);
  device.add("_FusedConv2D", make_grappler_convolution);
  device.add("_FusedDepthwiseConv2dNative", make_grappler_convolution);
}

}  // namespace headrace::cpu
