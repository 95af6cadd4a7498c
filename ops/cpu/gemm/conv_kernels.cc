#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/quotient.h"
#include "ops/cpu/gemm/convolve.h"
#include "ops/cpu/gemm/derived_weights.h"
#include "ops/cpu/gemm/images.h"
#include "ops/cpu/gemm/patches.h"
#include "ops/cpu/gemm/winograd.h"
#include "ops/runtime/product_marks.h"

namespace headrace::cpu {
namespace {

class Convolution {
 public:
  explicit Convolution(const Node& node)
      : window_(node), may_use_winograd_(node.attrs.contains(kWinogradAttr)) {}

  void operator()(const KernelContext& context, const Tensor& images, const Tensor& filter,
                  void* out, const Epilogue& epilogue) const {
    const Shape& shape = images.shape();
    const ImageSweep sweep = window_.convolve(
        window_.channels_first() ? Shape{shape[0], shape[3], shape[1], shape[2]} : shape,
        filter.shape());
    if (window_.is_depthwise())
      return convolve_depthwise(context, sweep, images, filter, out, epilogue);
    if (may_use_winograd_ && suits_winograd(sweep, filter)) {
      const auto transformed = kept_->winograd.of(filter, [&] { return WinogradFilter(filter); });
      if (convolve_by_winograd(context, sweep, images, *transformed, out, epilogue)) return;
    }
    convolve(context, sweep, images, filter, out, epilogue, &kept_->packed);
  }

 private:
  struct KeptFilters {
    WeightCache packed;
    DerivedWeights<WinogradFilter> winograd;
  };

  Window window_;
  bool may_use_winograd_;
  std::shared_ptr<KeptFilters> kept_ = std::make_shared<KeptFilters>();
};

Kernel make_convolution(const KernelSetup& setup) {
  return [compute = conv2d_product(setup.node),
          window = Window(setup.node)](KernelContext& context) {
    const ImageSweep sweep = window.convolve(context.input(0).shape(), context.input(1).shape());
    const Tensor images = working_image(context, window, 0);
    Tensor result(images.dtype(), sweep.output_shape(false));
    compute(context, images, cast(context.input(1), images.dtype()), result.mutable_data(), {});
    output_image(context, window, result, context.input(0).dtype());
  };
}

}  // namespace

void convolve(const KernelContext& context, const ImageSweep& sweep, const Tensor& images,
              const Tensor& filter, void* out, const Epilogue& epilogue, WeightCache* cache) {
  const std::int64_t group_channels = filter.shape()[2];
  const std::int64_t groups = quotient(sweep.channels, group_channels);
  if (groups > 1 && group_channels == 1)
    return convolve_depthwise(context, sweep, images, filter, out, epilogue);
  const std::int64_t k = extent(filter.shape(), 0, 3);
  const std::int64_t n = quotient(sweep.output_channels, groups);
  const MatrixBatch batch{{groups}, {group_channels}, {n}};
  const auto kept = cache ? cache->find(filter, {k, n, groups}) : nullptr;
  const auto is_pointwise = [](const Sweep& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.output == axis.input;
  };
  dispatch(kFloats, images.dtype(), [&]<class T>() {
    const auto multiply_by_filter = [&](const LeftFactor<T>& patches) {
      multiply<T>(
          context,
          {output_pixels(sweep), n, k, patches,
           MatrixView<T>{filter.values<T>().data(), sweep.output_channels}, static_cast<T*>(out),
           kept ? kept->packed.values<T>().data() : nullptr, &batch, true},
          epilogue);
    };
    const T* data = images.values<T>().data();
    if (is_pointwise(sweep.rows) && is_pointwise(sweep.cols)) {
      multiply_by_filter(LeftMatrix<T>({data, sweep.channels}));
    } else {
      multiply_by_filter(PatchMatrix<T>(sweep, data, group_channels));
    }
  });
}

Product conv2d_product(const Node& node) { return with_float_mode_of(node, Convolution(node)); }

void add_conv_kernels(Device& device) {
  device.add("Conv2D", make_convolution);
  device.add("DepthwiseConv2dNative", make_convolution);
}

}  // namespace headrace::cpu
