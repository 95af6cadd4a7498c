#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/pooled_vector.h"
#include "ops/cpu/base/row_bands.h"
#include "ops/cpu/nn/bilinear_sampler.h"
#include "ops/cpu/nn/resize_grids.h"
#include "ops/nn/resize.h"

namespace headrace::cpu {
namespace {

constexpr double kNsPerResampledValue = 0.6;

void require_real_pixels(const Node& node) {
  if (!contains(kReals | kHalves, node.inputs[0].dtype())) fail_unsupported(node.inputs[0].dtype());
}

Kernel make_resize_bilinear(const KernelSetup& setup) {
  require_real_pixels(setup.node);
  const float scale = setup.node.op == "ResizeBilinear" ? 1 : setup.node.attr<float>("scale");
  return [grid = ResizeGrid(setup.node), scale](KernelContext& context) {
    const Tensor& images = context.input(0);
    const Shape& from = images.shape();
    const Shape to = resized_shape(from, &context.input(1));
    if (to == from) {
      Tensor same = cast(images, DType::kFloat32);
      if (scale != 1) {
        for (float& value : same.mutable_values<float>()) value *= scale;
      }
      return context.set_output(0, std::move(same));
    }
    const auto out = context.allocate_output(0, DType::kFloat32, to).mutable_values<float>();
    if (out.empty()) return;
    PooledVector<PixelPair> columns(to[2]);
    for (std::int64_t x = 0; x < to[2]; ++x) columns[x] = grid.between(x, from[2], to[2]);
    const std::int64_t length = to[2] * to[3];
    LaneSampler lanes;
    const bool has_lanes = to[0] * to[1] >= kRowsInBand && lanes.plan(columns, to[3]);
    const auto write_rows = [&](std::int64_t begin, std::int64_t end) {
      BilinearSampler sampler(images, to[2], scale);
      sampler.set_columns(columns, has_lanes ? &lanes : nullptr);
      for (std::int64_t row = begin; row < end; ++row) {
        sampler.write_row(row / to[1], grid.between(row % to[1], from[1], to[1]),
                          out.data() + row * length);
      }
    };
    for_bands_of_rows(context, to[0] * to[1], kNsPerResampledValue * static_cast<double>(length),
                      write_rows);
  };
}

template <class T>
void pick_pixels(const T* __restrict row, std::span<const std::int64_t> columns,
                 std::int64_t channels, T* __restrict out) {
  // Lengths that the compiler knows spare a call to memcpy for each pixel.
  const auto copy_each = [&](auto length) {
    for (const std::int64_t column : columns) {
      for (std::int64_t i = 0; i < length; ++i) out[i] = row[column * length + i];
      out += length;
    }
  };
  if (channels == 1) return copy_each(std::integral_constant<std::int64_t, 1>());
  if (channels == 3) return copy_each(std::integral_constant<std::int64_t, 3>());
  copy_each(channels);
}

Kernel make_resize_nearest(const KernelSetup& setup) {
  require_real_pixels(setup.node);
  return [grid = ResizeGrid(setup.node)](KernelContext& context) {
    const Tensor& images = context.input(0);
    const Shape& from = images.shape();
    const Shape to = resized_shape(from, &context.input(1));
    Tensor& output = context.allocate_output(0, images.dtype(), to);
    if (output.size() == 0) return;
    PooledVector<std::int64_t> columns(to[2]);
    for (std::int64_t x = 0; x < to[2]; ++x) columns[x] = grid.nearest(x, from[2], to[2]);
    const std::int64_t length = to[2] * to[3];
    dispatch_storage(images.dtype(), [&]<class T>() {
      if constexpr (std::is_integral_v<T>) {
        const T* const in = static_cast<const T*>(images.data());
        T* const out = static_cast<T*>(output.mutable_data());
        const auto write_rows = [&](std::int64_t begin, std::int64_t end) {
          std::int64_t previous = -1;
          for (std::int64_t row = begin; row < end; ++row) {
            const std::int64_t source =
                row / to[1] * from[1] + grid.nearest(row % to[1], from[1], to[1]);
            if (std::exchange(previous, source) == source) {
              std::copy_n(out + (row - 1) * length, length, out + row * length);
            } else {
              pick_pixels(in + source * from[2] * from[3], columns, to[3], out + row * length);
            }
          }
        };
        context.parallel_for(to[0] * to[1], 0.3 * static_cast<double>(length), write_rows);
      }
    });
  };
}

/// Cuts one box after another out of a batch of images, which must be floats for `is_nearest`.
class Cropper {
 public:
  Cropper(const Tensor& images, const Shape& crops, bool is_nearest, float outside)
      : images_(images),
        crops_(crops),
        is_nearest_(is_nearest),
        outside_(outside),
        sampler_(images, crops[2]) {}

  void write(std::int64_t image, const float* box, float* out) {
    const Shape& from = images_.shape();
    const CropAxis rows(box[0], box[2], from[1], crops_[1]);
    const auto [begin, end] = set_columns(CropAxis(box[1], box[3], from[2], crops_[2]));
    const std::int64_t channels = from[3];
    const std::int64_t length = crops_[2] * channels;
    for (std::int64_t y = 0; y < crops_[1]; ++y, out += length) {
      if (!rows.is_inside(y)) {
        std::fill_n(out, length, outside_);
        continue;
      }
      std::fill_n(out, begin * channels, outside_);
      std::fill(out + end * channels, out + length, outside_);
      if (is_nearest_) {
        const std::int64_t row = image * from[1] + rows.nearest(y);
        pick_pixels(images_.values<float>().data() + row * from[2] * channels, picks_, channels,
                    out + begin * channels);
      } else {
        sampler_.write_row(image, rows.between(y), out + begin * channels);
      }
    }
  }

 private:
  /// Returns the range of columns that lie in the image. Positions are monotonic, so it is one.
  std::pair<std::int64_t, std::int64_t> set_columns(const CropAxis& axis) {
    std::int64_t begin = 0;
    std::int64_t end = crops_[2];
    while (begin < end && !axis.is_inside(begin)) ++begin;
    while (begin < end && !axis.is_inside(end - 1)) --end;
    if (is_nearest_) {
      picks_.resize(end - begin);
      for (std::int64_t x = begin; x < end; ++x) picks_[x - begin] = axis.nearest(x);
    } else {
      pairs_.resize(end - begin);
      for (std::int64_t x = begin; x < end; ++x) pairs_[x - begin] = axis.between(x);
      sampler_.set_columns(pairs_);
    }
    return {begin, end};
  }

  const Tensor& images_;
  const Shape& crops_;
  bool is_nearest_;
  float outside_;
  BilinearSampler sampler_;
  PooledVector<PixelPair> pairs_;
  PooledVector<std::int64_t> picks_;
};

Kernel make_crop_and_resize(const KernelSetup& setup) {
  require_real_pixels(setup.node);
  return [is_nearest = setup.node.attr<std::string>("method") == "nearest",
          outside = setup.node.attr<float>("extrapolation_value")](KernelContext& context) {
    const Shape shape = crops_shape(context.input(0).shape(), context.input(1).shape(),
                                    context.input(2).shape(), &context.input(3));
    const auto boxes = context.input(1).values<float>();
    const auto indices = context.input(2).values<std::int32_t>();
    check_crop_boxes(boxes, indices, context.input(0).shape()[0]);
    const auto out = context.allocate_output(0, DType::kFloat32, shape).mutable_values<float>();
    if (out.empty()) return;
    const Tensor images = is_nearest ? cast(context.input(0), DType::kFloat32) : context.input(0);
    const std::int64_t crop_size = extent(shape, 1, 4);
    const auto write_crops = [&](std::int64_t begin, std::int64_t end) {
      Cropper cropper(images, shape, is_nearest, outside);
      for (std::int64_t i = begin; i < end; ++i)
        cropper.write(indices[i], &boxes[4 * i], out.data() + i * crop_size);
    };
    context.parallel_for(shape[0], kNsPerResampledValue * static_cast<double>(crop_size),
                         write_crops);
  };
}

}  // namespace

void add_resize_kernels(Device& device) {
  device.add("ResizeBilinear", make_resize_bilinear);
  device.add("_ScaledResizeBilinear", make_resize_bilinear);
  device.add("ResizeNearestNeighbor", make_resize_nearest);
  device.add("CropAndResize", make_crop_and_resize);
}

}  // namespace headrace::cpu
