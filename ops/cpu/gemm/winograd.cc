#include "ops/cpu/gemm/winograd.h"

#include "ops/cpu/base/kernels.h"
#include "ops/cpu/gemm/right_factor.h"

namespace headrace::cpu {
namespace {

using Floats = Simd<float>;
constexpr std::int64_t kFloatLanes = Floats::kLanes;
constexpr int kPoints = 16;  // of a tile in the transformed domain

template <class T, std::size_t kSide>
using Square = std::array<std::array<T, kSide>, kSide>;

/// Applies a linear map to each column of a square, and then to each row.
template <std::size_t kTo, class T, std::size_t kFrom, class Map>
[[gnu::always_inline]] inline Square<T, kTo> on_both_axes(const Square<T, kFrom>& from,
                                                          const Map& map) {
  std::array<std::array<T, kFrom>, kTo> half;
#pragma GCC unroll 4
  for (std::size_t col = 0; col < kFrom; ++col) {
    std::array<T, kFrom> column;
#pragma GCC unroll 4
    for (std::size_t row = 0; row < kFrom; ++row) column[row] = from[row][col];
    const std::array<T, kTo> mapped = map(column);
#pragma GCC unroll 4
    for (std::size_t row = 0; row < kTo; ++row) half[row][col] = mapped[row];
  }
  Square<T, kTo> to;
#pragma GCC unroll 4
  for (std::size_t row = 0; row < kTo; ++row) to[row] = map(half[row]);
  return to;
}

/// A vector type loses its attributes as a template argument.
struct Lanes {
  Floats::Vector all;
  Lanes operator+(Lanes other) const { return {all + other.all}; }
  Lanes operator-(Lanes other) const { return {all - other.all}; }
  Lanes half() const { return {all * 0.5F}; }
};

constexpr auto kTransformFilter = [](const std::array<Lanes, 3>& g) {
  return std::array{g[0], (g[0] + g[2] + g[1]).half(), (g[0] + g[2] - g[1]).half(), g[2]};
};
constexpr auto kTransformInput = [](const std::array<Lanes, 4>& d) {
  return std::array{d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
};
constexpr auto kTransformOutput = [](const std::array<Lanes, 4>& m) {
  return std::array{m[0] + m[1] + m[2], m[1] - m[2] - m[3]};
};

int lanes_from(std::int64_t first, std::int64_t end) {
  return static_cast<int>(std::min(kFloatLanes, end - first));
}

class WinogradTasks {
 public:
  WinogradTasks(const ImageSweep& sweep, const float* images, const WinogradFilter& filter,
                float* out, const Epilogue& epilogue)
      : sweep_(sweep),
        images_(images),
        filter_(filter.panels.values<float>()),
        out_(out),
        epilogue_(epilogue),
        panels_(sweep.channels, sweep.output_channels),
        tiles_across_(ceil_div(sweep.cols.output, 2)),
        tiles_down_(ceil_div(sweep.rows.output, 2)),
        padded_channels_(ceil_div(sweep.channels, kFloatLanes) * kFloatLanes),
        zeros_(Tensor::zeros(DType::kFloat32, {padded_channels_})) {}

  bool run(const KernelContext& context) {
    constexpr std::int64_t kCachedBytes = 512 << 10;
    constexpr std::int64_t kEnoughTasks = 8;
    const std::int64_t tiles = sweep_.batch * tiles_down_ * tiles_across_;
    const std::int64_t block_tiles =
        even_part(tiles, std::cmp_less_equal(filter_.size_bytes(), kCachedBytes) ? 24 : 54, 6);
    const std::int64_t blocks = ceil_div(tiles, block_tiles);
    const std::int64_t panels = ceil_div(panels_.padded_cols, panels_.cols);
    const std::int64_t part_cols = ceil_div(panels, ceil_div(kEnoughTasks, blocks)) * panels_.cols;
    const std::int64_t parts = ceil_div(panels_.padded_cols, part_cols);
    const double ns = kNsPerMultiplyAdd * static_cast<double>(kPoints * block_tiles * part_cols *
                                                              (sweep_.channels + 16));
    // Tiles that several tasks need are transformed once, ahead of them.
    const Scratch<float> shared(parts > 1 ? tiles * input_stride() : 0);
    if (parts > 1) {
      context.parallel_for(tiles, 4 * kNsPerByte * static_cast<double>(input_stride()),
                           [&](std::int64_t begin, std::int64_t end) {
                             transform_inputs(begin, end, shared.data() + begin * input_stride());
                           });
    }
    context.parallel_for(blocks * parts, ns, [&](std::int64_t begin, std::int64_t end) {
      const FlushedSubnormals mode(epilogue_.flushes_subnormals);
      const Scratch<float> own(parts > 1 ? 0 : block_tiles * input_stride());
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t first = task / parts * block_tiles;
        const std::int64_t count = std::min(block_tiles, tiles - first);
        const std::int64_t col = task % parts * part_cols;
        if (parts == 1) transform_inputs(first, first + count, own.data());
        run_block(parts > 1 ? shared.data() + first * input_stride() : own.data(), first, count,
                  col, std::min(col + part_cols, sweep_.output_channels));
      }
    });
    return is_finite_;
  }

 private:
  /// The first output pixel of a tile.
  struct Corner {
    std::int64_t image;
    std::int64_t row;
    std::int64_t col;
  };

  Corner corner_of(std::int64_t tile) const {
    const std::int64_t line = quotient(tile, tiles_across_);
    const std::int64_t image = quotient(line, tiles_down_);
    return {image, 2 * (line - image * tiles_down_), 2 * (tile - line * tiles_across_)};
  }
  std::int64_t pixel_at(const Corner& corner, std::int64_t down) const {
    return (corner.image * sweep_.rows.output + corner.row + down) * sweep_.cols.output +
           corner.col;
  }

  /// One vector more, so that the rows of a product do not share their places in the cache.
  std::int64_t input_stride() const { return kPoints * padded_channels_ + kFloatLanes; }

  void transform_inputs(std::int64_t tile, std::int64_t end_tile, float* to) const {
    for (; tile < end_tile; ++tile, to += input_stride()) transform_input(corner_of(tile), to);
  }

  void run_block(const float* inputs, std::int64_t first, std::int64_t tiles,
                 std::int64_t first_col, std::int64_t end_col) {
    const std::int64_t sum_stride = kPoints * panels_.cols + kFloatLanes;
    const Scratch<float> sums(tiles * sum_stride);
    const std::int64_t depth = sweep_.channels;
    for (std::int64_t col = first_col; col < end_col; col += panels_.cols) {
      const std::int64_t width = panels_.width_at(col);
      for (int point = 0; point < kPoints; ++point) {
        const std::span rest = filter_.subspan((kPoints * col + point * width) * depth);
        Lookahead lookahead = toward(rest.subspan(width * depth), width * depth, tiles);
        multiply_by_panel<float>(
            {inputs + point * padded_channels_, input_stride()}, tiles, depth,
            {rest.data(), width, static_cast<int>(width / kFloatLanes)}, lookahead,
            {sums.data(), point * panels_.cols, 0, sum_stride, kFloatLanes, {}});
      }
      for (std::int64_t tile = 0; tile < tiles; ++tile)
        transform_output(sums.data() + tile * sum_stride, corner_of(first + tile), col,
                         std::min(col + width, end_col));
    }
    if (epilogue_.apply) apply_epilogue(first, first + tiles, first_col, end_col);
  }

  Lookahead toward(std::span<const float> next, std::int64_t count, std::int64_t tiles) const {
    constexpr std::int64_t kCacheLine = 64;
    const auto bytes = std::as_bytes(next.first(std::min(count, std::ssize(next))));
    const std::int64_t steps = ceil_div(tiles, 6) * sweep_.channels;
    return {{{{}, {}, bytes}}, 2, std::min(kCacheLine, ceil_div(std::ssize(bytes), steps))};
  }

  void transform_input(const Corner& corner, float* to) const {
    Square<const float*, 4> pixels;
    for (int i = 0; i < 4; ++i) {
      for (int j = 0; j < 4; ++j) {
        const std::int64_t row = sweep_.rows.position(corner.row, i);
        const std::int64_t col = sweep_.cols.position(corner.col, j);
        const bool is_inside =
            row >= 0 && row < sweep_.rows.input && col >= 0 && col < sweep_.cols.input;
        const std::int64_t pixel =
            (corner.image * sweep_.rows.input + row) * sweep_.cols.input + col;
        pixels[i][j] =
            is_inside ? images_ + pixel * sweep_.channels : zeros_.values<float>().data();
      }
    }
    const std::int64_t stride = padded_channels_;
    for (std::int64_t channel = 0; channel < stride; channel += kFloatLanes) {
      const int lanes = lanes_from(channel, sweep_.channels);
      Square<Lanes, 4> patch;
#pragma GCC unroll 16
      for (int i = 0; i < kPoints; ++i)
        patch[i / 4][i % 4] = {Floats::load(pixels[i / 4][i % 4] + channel, lanes)};
      const Square<Lanes, 4> points = on_both_axes<4>(patch, kTransformInput);
#pragma GCC unroll 16
      for (int i = 0; i < kPoints; ++i)
        Floats::store(to + i * stride + channel, points[i / 4][i % 4].all);
    }
  }

  void transform_output(const float* sums, const Corner& corner, std::int64_t first_col,
                        std::int64_t end_col) {
    const std::int64_t rows = std::min<std::int64_t>(2, sweep_.rows.output - corner.row);
    const std::int64_t cols = std::min<std::int64_t>(2, sweep_.cols.output - corner.col);
    const std::int64_t stride = panels_.cols;
    Floats::Vector nans = {};
    for (std::int64_t col = first_col; col < end_col; col += kFloatLanes, sums += kFloatLanes) {
      Square<Lanes, 4> points;
#pragma GCC unroll 16
      for (int i = 0; i < kPoints; ++i) points[i / 4][i % 4] = {Floats::load(sums + i * stride)};
      const Square<Lanes, 2> pixels = on_both_axes<2>(points, kTransformOutput);
      const SumTarget<float> target(out_, col, col, sweep_.output_channels,
                                    lanes_from(col, end_col), epilogue_.finish);
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        if (i / 2 >= rows || i % 2 >= cols) continue;
        SumTile<float, 1, 1> pixel;
        pixel.set(0, 0, pixels[i / 2][i % 2].all);
        nans = Floats::multiply_add(pixels[i / 2][i % 2].all, Floats::Vector{}, nans);
        pixel.store(target, pixel_at(corner, i / 2) + i % 2);
      }
    }
    int nan_count = 0;
    for (int lane = 0; lane < kFloatLanes; ++lane) nan_count |= int{nans[lane] != 0};
    if (nan_count != 0) is_finite_ = false;
  }

  void apply_epilogue(std::int64_t tile, std::int64_t end_tile, std::int64_t first_col,
                      std::int64_t end_col) const {
    const std::int64_t width = sweep_.output_channels;
    while (tile < end_tile) {
      const Corner corner = corner_of(tile);
      const std::int64_t pixels = std::min(2 * (end_tile - tile), sweep_.cols.output - corner.col);
      for (std::int64_t down = 0; down < 2 && corner.row + down < sweep_.rows.output; ++down)
        epilogue_.apply(
            {pixel_at(corner, down) * width + first_col, pixels, end_col - first_col, width});
      tile += ceil_div(pixels, 2);
    }
  }

  const ImageSweep& sweep_;
  const float* images_;
  std::span<const float> filter_;
  float* out_;
  const Epilogue& epilogue_;
  PanelLayout<float> panels_;
  std::int64_t tiles_across_;
  std::int64_t tiles_down_;
  std::int64_t padded_channels_;
  Tensor zeros_;
  std::atomic<bool> is_finite_ = true;
};

}  // namespace

WinogradFilter::WinogradFilter(const Tensor& filter) {
  const std::int64_t depth = filter.shape()[2];
  const std::int64_t cols = filter.shape()[3];
  const PanelLayout<float> layout(depth, cols);
  panels = Tensor(DType::kFloat32, {layout.padded_cols, kPoints, depth});
  const float* const from = filter.values<float>().data();
  for (std::int64_t col = 0; col < cols; col += kFloatLanes) {
    const std::int64_t left = col / layout.cols * layout.cols;
    const std::int64_t width = layout.width_at(left);
    float* to = panels.mutable_values<float>().data() + left * kPoints * depth + col - left;
    for (std::int64_t channel = 0; channel < depth; ++channel, to += width) {
      Square<Lanes, 3> taps;
      for (int i = 0; i < 9; ++i)
        taps[i / 3][i % 3] = {
            Floats::load(from + (i * depth + channel) * cols + col, lanes_from(col, cols))};
      const Square<Lanes, 4> points = on_both_axes<4>(taps, kTransformFilter);
      for (int i = 0; i < kPoints; ++i)
        Floats::store(to + i * depth * width, points[i / 4][i % 4].all);
    }
  }
}

bool suits_winograd(const ImageSweep& sweep, const Tensor& filter) {
  constexpr std::int64_t kLeastTiles = 12;
  const auto is_plain = [](const Sweep& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output > 1;
  };
  return filter.dtype() == DType::kFloat32 && is_plain(sweep.rows) && is_plain(sweep.cols) &&
         filter.size() > 0 && filter.shape()[2] == sweep.channels &&
         sweep.batch * ceil_div(sweep.rows.output, 2) * ceil_div(sweep.cols.output, 2) >=
             kLeastTiles;
}

bool convolve_by_winograd(const KernelContext& context, const ImageSweep& sweep,
                          const Tensor& images, const WinogradFilter& filter, void* out,
                          const Epilogue& epilogue) {
  return WinogradTasks(sweep, images.values<float>().data(), filter, static_cast<float*>(out),
                       epilogue)
      .run(context);
}

}  // namespace headrace::cpu
