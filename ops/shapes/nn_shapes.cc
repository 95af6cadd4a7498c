#include "ops/shapes/nn_shapes.h"

#include <fmt/ranges.h>

#include "core/elements.h"
#include "core/fail.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace {
namespace {

// TensorFlow keeps these attributes in 32 bits.
constexpr std::int64_t kLargestWindowAttr = std::numeric_limits<std::int32_t>::max();

Shape with_rank(const Shape& shape, int rank, std::string_view what) {
  require_rank(shape, rank, what);
  return shape.has_rank() ? shape : Shape::of_rank(rank);
}

bool differ(std::int64_t a, std::int64_t b) { return a >= 0 && b >= 0 && a != b; }

/// An operand of a BatchMatMul, as the shapes of its batch and of its matrices.
std::pair<Shape, Shape> split_batch(const Shape& shape) {
  if (!shape.has_rank()) return {shape, shape};
  if (shape.rank() < 2) reject("an operand must have rank 2 or more, but is {}", to_string(shape));
  const std::span dims(shape.begin(), shape.end());
  return {Shape(Dims(dims.first(dims.size() - 2))), Shape(Dims(dims.last(2)))};
}

}  // namespace

Shape matmul_shape(const Shape& a, bool transpose_a, const Shape& b, bool transpose_b) {
  if (a.rank() == 2 && b.rank() == 2 && a[transpose_a ? 0 : 1] == b[transpose_b ? 1 : 0])
    return {a[transpose_a ? 1 : 0], b[transpose_b ? 0 : 1]};
  const Shape left = with_rank(a, 2, "the first matrix");
  const Shape right = with_rank(b, 2, "the second matrix");
  if (differ(left[transpose_a ? 0 : 1], right[transpose_b ? 1 : 0])) {
    reject("cannot multiply matrices of shapes {}{} and {}{}", to_string(a),
           transpose_a ? " transposed" : "", to_string(b), transpose_b ? " transposed" : "");
  }
  return {left[transpose_a ? 1 : 0], right[transpose_b ? 0 : 1]};
}

BatchMatMul::BatchMatMul(const Node& node)
    : adjoint_x(node.attr<bool>("adj_x")),
      adjoint_y(node.attr<bool>("adj_y")),
      broadcasts(node.op != "BatchMatMul") {}

Shape BatchMatMul::output_shape(const Shape& x, const Shape& y) const {
  const auto [x_batch, x_matrix] = split_batch(x);
  const auto [y_batch, y_matrix] = split_batch(y);
  const Shape matrix = matmul_shape(x_matrix, adjoint_x, y_matrix, adjoint_y);
  if (!broadcasts && !x_batch.is_compatible_with(y_batch))
    reject("the batches of {} and {} differ", to_string(x), to_string(y));
  Shape shape = broadcasts ? broadcast_shape(x_batch, y_batch) : x_batch.merged_with(y_batch);
  if (!shape.has_rank()) return shape;
  for (const std::int64_t dim : matrix) shape.push_back(dim);
  return shape;
}

Dims BatchMatMul::batch_strides(const Shape& operand, const Shape& output) {
  const Dims own = row_major_strides(operand);
  Dims strides = Dims::filled(output.rank() - operand.rank(), 0);
  for (int axis = 0; axis < operand.rank() - 2; ++axis)
    strides.push_back(operand[axis] == 1 ? 0 : own[axis]);
  return strides;
}

bool is_channels_first(const Node& node) {
  const auto& format = node.attr<std::string>("data_format");
  if (format != "NHWC" && format != "NCHW") reject("data_format '{}' is not NHWC or NCHW", format);
  return format == "NCHW";
}

int channel_axis(const Shape& input, bool channels_first) {
  if (input.rank() < 2) reject("the input must have rank 2 or more, but is {}", to_string(input));
  return channels_first ? 1 : input.rank() - 1;
}

Shape biased_shape(const Shape& input, const Shape& bias, bool channels_first) {
  const std::int64_t channels = with_rank(bias, 1, "the bias")[0];
  if (input.has_rank() && differ(input[channel_axis(input, channels_first)], channels)) {
    reject("a bias of shape {} does not fit the channels of {}", to_string(bias), to_string(input));
  }
  return input;
}

Shape stated_image_shape(const Tensor& sizes) {
  if (sizes.shape() != Shape{4})
    reject("the sizes must be a vector of four, but have shape {}", to_string(sizes.shape()));
  const Dims dims = to_dims(sizes);
  if (std::ranges::min(dims) < 0) reject("the sizes [{}] are negative", fmt::join(dims, ","));
  return Shape(dims);
}

Shape ImageSweep::input_shape(bool channels_first) const {
  if (channels_first) return {batch, channels, rows.input, cols.input};
  return {batch, rows.input, cols.input, channels};
}

Shape ImageSweep::output_shape(bool channels_first) const {
  if (channels_first) return {batch, output_channels, rows.output, cols.output};
  return {batch, rows.output, cols.output, output_channels};
}

Window::Window(const Node& node)
    : channels_first_(is_channels_first(node)),
      is_depthwise_(node.op.find("Depthwise") != std::string::npos) {
  const auto spatial_attr = [&](std::string_view name) {
    return spatial_values(node.list_attr<std::int64_t>(name), name);
  };
  const bool is_pool = node.op.find("Pool") != std::string::npos;
  const bool is_sized_by_inputs = is_pool && node.op.ends_with("V2");
  if (!is_sized_by_inputs) strides_ = spatial_attr("strides");
  if (!is_pool) dilations_ = spatial_attr("dilations");
  if (is_pool && !is_sized_by_inputs) pool_size_ = spatial_attr("ksize");
  const auto& padding = node.attr<std::string>("padding");
  pads_to_same_size_ = padding == "SAME";
  if (padding == "SAME" || padding == "VALID") return;
  if (node.op.starts_with("AvgPool") || is_sized_by_inputs)
    reject("padding '{}' is not SAME or VALID", padding);
  if (padding != "EXPLICIT") reject("padding '{}' is not SAME, VALID or EXPLICIT", padding);
  const auto pads = node.list_attr<std::int64_t>("explicit_paddings");
  const int first = channels_first_ ? 4 : 2;
  bool is_valid = pads.size() == 8;
  for (int i = 0; i < std::ssize(pads); ++i) {
    is_valid &= pads[i] >= 0 && pads[i] <= (i >= first && i < first + 4 ? kLargestWindowAttr : 0);
  }
  if (!is_valid) reject("explicit_paddings [{}] are not valid", fmt::join(pads, ","));
  pad_before_ = {pads[first], pads[first + 2]};
  pad_after_ = {pads[first + 1], pads[first + 3]};
}

Window Window::with_sizes(const Tensor& size, const Tensor& strides) const {
  Window window = *this;
  window.pool_size_ = spatial_values(to_dims(size), "ksize");
  window.strides_ = spatial_values(to_dims(strides), "strides");
  return window;
}

Window::PerAxis Window::spatial_values(std::span<const std::int64_t> values,
                                       std::string_view name) const {
  const auto is_valid = [](std::int64_t value) { return value > 0 && value <= kLargestWindowAttr; };
  if (values.size() != 4 || !std::ranges::all_of(values, is_valid)) {
    reject("{} must be four positive numbers, not [{}]", name, fmt::join(values, ","));
  }
  if (values[0] != 1 || values[channels_first_ ? 1 : 3] != 1) {
    fail(ErrorCode::kUnimplemented, "{} must be 1 for the batch and the channels", name);
  }
  return {values[channels_first_ ? 2 : 1], values[channels_first_ ? 3 : 2]};
}

Sweep Window::sweep(int axis, std::int64_t input, std::int64_t taps) const {
  Sweep sweep{input, taps, strides_[axis], dilations_[axis], pad_before_[axis], kUnknownDim};
  if (taps == 0) reject("the filter is empty");
  if (input < 0 || taps < 0) return sweep;
  const std::int64_t reach = dim_sum(dim_product(taps - 1, sweep.dilation), 1);
  const std::int64_t padded = dim_sum(input, pad_before_[axis] + pad_after_[axis]);
  const std::int64_t beyond = dim_sum(padded, sweep.stride);
  if (pads_to_same_size_) {
    sweep.output = (beyond - 1) / sweep.stride;
    sweep.pad_before =
        std::max<std::int64_t>(0, (sweep.output - 1) * sweep.stride - input + reach) / 2;
    return sweep;
  }
  if (beyond < reach) reject("a window of {} does not fit in {}", reach, padded);
  sweep.output = (beyond - reach) / sweep.stride;
  return sweep;
}

ImageSweep Window::sweep_image(const Shape& input, PerAxis taps) const {
  const Shape image = with_rank(input, 4, "the input");
  const int row_axis = channels_first_ ? 2 : 1;
  const std::int64_t channels = image[channel_axis(image, channels_first_)];
  return {image[0], sweep(0, image[row_axis], taps[0]), sweep(1, image[row_axis + 1], taps[1]),
          channels, channels};
}

ImageSweep Window::pool(const Shape& input) const { return sweep_image(input, pool_size_); }

ImageSweep Window::convolve(const Shape& input, const Shape& filter) const {
  const Shape weights = with_rank(filter, 4, "the filter");
  ImageSweep image = sweep_image(input, {weights[0], weights[1]});
  if (is_depthwise_) {
    if (differ(image.channels, weights[2])) {
      reject("a filter of shape {} does not fit the channels of {}", to_string(filter),
             to_string(input));
    }
    image.output_channels = Shape{std::max(image.channels, weights[2]), weights[3]}.num_elements();
    return image;
  }
  image.output_channels = weights[3];
  const std::int64_t group_channels = weights[2];
  if (image.channels < 0 || group_channels < 0 || weights[3] < 0) return image;
  if (group_channels == 0 || image.channels == 0 || image.channels % group_channels != 0 ||
      weights[3] % (image.channels / group_channels) != 0) {
    reject("a filter of shape {} does not fit the channels of {}", to_string(filter),
           to_string(input));
  }
  return image;
}

Shape Window::stated_input(const Tensor& sizes, const Shape& filter, const Shape& gradient) const {
  if (is_depthwise_ || sizes.shape() != Shape{2}) return stated_image_shape(sizes);
  const Dims dims = to_dims(sizes);
  if (std::ranges::min(dims) < 0) reject("the sizes [{}] are negative", fmt::join(dims, ","));
  const std::int64_t batch = with_rank(gradient, 4, "the gradient")[0];
  const std::int64_t channels = with_rank(filter, 4, "the filter")[2];
  if (channels_first_) return {batch, channels, dims[0], dims[1]};
  return {batch, dims[0], dims[1], channels};
}

void Window::check_gradient(const ImageSweep& sweep, const Shape& gradient) const {
  const Shape output = sweep.output_shape(channels_first_);
  if (!output.is_compatible_with(gradient))
    reject("the output has shape {}, but is given as {}", to_string(output), to_string(gradient));
}

}  // namespace headrace
