#include <numeric>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/nn/resize_grids.h"
#include "ops/gradients/image_gradients.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

/// The boxes of a CropAndResize, whose constructor checks them.
class CropBoxes {
 public:
  CropBoxes(const Tensor& gradient, const Shape& images, const Tensor& boxes, const Tensor& indices)
      : gradient_(gradient),
        images_(crop_source_shape(gradient.shape(), images, boxes.shape(), indices.shape())),
        boxes_(boxes.values<float>()),
        indices_(indices.values<std::int32_t>()) {
    check_crop_boxes(boxes_, indices_, images_[0]);
  }

  std::int64_t image_of(std::int64_t box) const { return indices_[box]; }
  double ns_per_box() const { return static_cast<double>(extent(gradient_.shape(), 1, 4)); }

  /// Where a pixel of a crop lies in its image.
  struct Sample {
    std::int64_t y;
    std::int64_t x;
    PixelPair rows;
    PixelPair columns;
    const float* gradient;
  };

  /// Visits the pixels of a crop that are inside the image.
  template <class Visit>
  void for_each_sample(std::int64_t box, bool is_nearest, const Visit& visit) const {
    const Shape& crops = gradient_.shape();
    const CropAxis rows(boxes_[4 * box], boxes_[4 * box + 2], images_[1], crops[1]);
    const CropAxis columns(boxes_[4 * box + 1], boxes_[4 * box + 3], images_[2], crops[2]);
    const auto pixels = [&](const CropAxis& axis, std::int64_t at) {
      return is_nearest ? PixelPair{axis.nearest(at), axis.nearest(at)} : axis.between(at);
    };
    const float* const first = gradient_.values<float>().data() + box * extent(crops, 1, 4);
    for (std::int64_t y = 0; y < crops[1]; ++y) {
      if (!rows.is_inside(y)) continue;
      const PixelPair around = pixels(rows, y);
      for (std::int64_t x = 0; x < crops[2]; ++x) {
        if (columns.is_inside(x))
          visit(Sample{y, x, around, pixels(columns, x), first + (y * crops[2] + x) * crops[3]});
      }
    }
  }

  std::int64_t offset(std::int64_t box, std::int64_t row, std::int64_t column) const {
    return ((image_of(box) * images_[1] + row) * images_[2] + column) * images_[3];
  }

 private:
  const Tensor& gradient_;
  Shape images_;
  std::span<const float> boxes_;
  std::span<const std::int32_t> indices_;
};

void spread_crop(const CropBoxes& boxes, std::int64_t box, bool is_nearest, std::int64_t channels,
                 float* out) {
  boxes.for_each_sample(box, is_nearest, [&](const CropBoxes::Sample& sample) {
    const auto add = [&](std::int64_t row, std::int64_t column, float weight) {
      float* __restrict const sums = out + boxes.offset(box, row, column);
      const float* const terms = sample.gradient;
      for (std::int64_t c = 0, count = channels; c < count; ++c) sums[c] += terms[c] * weight;
    };
    const PixelPair& rows = sample.rows;
    const PixelPair& columns = sample.columns;
    add(rows.lower, columns.lower, (1 - rows.weight) * (1 - columns.weight));
    if (is_nearest) return;
    add(rows.lower, columns.upper, (1 - rows.weight) * columns.weight);
    add(rows.upper, columns.lower, rows.weight * (1 - columns.weight));
    add(rows.upper, columns.upper, rows.weight * columns.weight);
  });
}

Kernel make_crop_image_gradient(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  if (!contains(kFloats | kHalves, dtype)) fail_unsupported(dtype);
  return [dtype, is_nearest =
                     setup.node.attr<std::string>("method") == "nearest"](KernelContext& context) {
    const Shape shape = stated_shape(context.input(3), "the image's size");
    const CropBoxes boxes(context.input(0), shape, context.input(1), context.input(2));
    Tensor result = Tensor::zeros(DType::kFloat32, shape);
    if (result.size() > 0) {
      float* const out = result.mutable_values<float>().data();
      const std::int64_t count = context.input(0).shape()[0];
      // Boxes overlap, so threads take different images.
      const auto spread = [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t box = 0; box < count; ++box) {
          if (boxes.image_of(box) >= begin && boxes.image_of(box) < end)
            spread_crop(boxes, box, is_nearest, shape[3], out);
        }
      };
      context.parallel_for(
          shape[0], boxes.ns_per_box() * static_cast<double>(ceil_div(count, shape[0])), spread);
    }
    context.set_output(0, cast(result, dtype));
  };
}

/// How far a sample moves, in pixels, when the low or the high edge of its box moves by 1.
std::pair<double, double> edge_leverage(std::int64_t at, std::int64_t count, std::int64_t length) {
  const double share = count > 1 ? static_cast<double>(at) / static_cast<double>(count - 1) : 0.5;
  const auto last = static_cast<double>(length - 1);
  return {last * (1 - share), last * share};
}

void crop_box_gradient(KernelContext& context) {
  if (!contains(kReals | kHalves, context.input(1).dtype()))
    fail_unsupported(context.input(1).dtype());
  const Shape& crops = context.input(0).shape();
  const Tensor images = cast(context.input(1), DType::kFloat32);
  const Shape& shape = images.shape();
  const CropBoxes boxes(context.input(0), shape, context.input(2), context.input(3));
  Tensor result = Tensor::zeros(DType::kFloat64, {crops[0], 4});
  const std::span edges = result.mutable_values<double>();
  const auto add_box = [&](std::int64_t box) {
    boxes.for_each_sample(box, false, [&](const CropBoxes::Sample& sample) {
      const PixelPair& rows = sample.rows;
      const PixelPair& columns = sample.columns;
      const auto weighted = [&](std::int64_t row, std::int64_t column) {
        const float* const pixel = images.values<float>().data() + boxes.offset(box, row, column);
        return std::transform_reduce(pixel, pixel + shape[3], sample.gradient, 0.0, std::plus(),
                                     std::multiplies<double>());
      };
      const double top_left = weighted(rows.lower, columns.lower);
      const double top_right = weighted(rows.lower, columns.upper);
      const double bottom_left = weighted(rows.upper, columns.lower);
      const double bottom_right = weighted(rows.upper, columns.upper);
      const double down =
          std::lerp(bottom_left - top_left, bottom_right - top_right, columns.weight);
      const double across =
          std::lerp(top_right - top_left, bottom_right - bottom_left, rows.weight);
      const auto [top, bottom] = edge_leverage(sample.y, crops[1], shape[1]);
      const auto [left, right] = edge_leverage(sample.x, crops[2], shape[2]);
      edges[4 * box] += down * top;
      edges[4 * box + 1] += across * left;
      edges[4 * box + 2] += down * bottom;
      edges[4 * box + 3] += across * right;
    });
  };
  context.parallel_for(shape[3] == 0 ? 0 : crops[0], 2 * boxes.ns_per_box(),
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t box = begin; box < end; ++box) add_box(box);
                       });
  context.set_output(0, cast(result, DType::kFloat32));
}

}  // namespace

void add_crop_gradient_kernels(Device& device) {
  device.add("CropAndResizeGradImage", make_crop_image_gradient);
  device.add_simple("CropAndResizeGradBoxes", crop_box_gradient);
}

}  // namespace headrace::cpu
