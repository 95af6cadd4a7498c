#include "core/block_pool.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/gemm/convolve.h"
#include "ops/cpu/gemm/images.h"
#include "ops/cpu/gemm/patches.h"
#include "ops/cpu/gemm/sum_tile.h"

// The lanes are channels. Each output is one chain of fused multiply-adds, over the taps in order.
namespace headrace::cpu {
namespace {

constexpr int kDepthwisePixels = 4;
constexpr int kDepthwiseVectors = kVectorRegisters / 8;

/// Some pixels of the output, with where the channels under their taps are.
template <class T>
struct DepthwiseStrip {
  const T* const* starts;  // by tap, and then by pixel
  std::int64_t pixels;
  std::int64_t taps;
  std::int64_t channels;
  const T* filter;
};

template <class T, int kPixels, int kVectors>
[[gnu::flatten]] void sum_taps(const DepthwiseStrip<T>& strip, std::int64_t pixel,
                               std::int64_t end_pixel, std::int64_t channel,
                               const SumTarget<T>& target) {
  using Tile = SumTile<T, kPixels, kVectors>;
  const int lanes = target.last_lanes;
  for (; pixel < end_pixel; pixel += kPixels) {
    Tile sums;
    const T* const* starts = strip.starts + pixel;
    const T* filter = strip.filter + channel;
    for (std::int64_t tap = 0; tap < strip.taps; ++tap) {
      std::array<typename Tile::Vector, kVectors> weights;
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) weights[v] = Tile::load(filter, v, lanes);
#pragma GCC unroll 8
      for (int p = 0; p < kPixels; ++p) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          sums.add_product(p, v, Tile::load(starts[p] + channel, v, lanes), weights[v]);
      }
      starts += strip.pixels;
      filter += strip.channels;
    }
    sums.store(target, pixel);
  }
}

template <class T, int kVectors>
void sum_channels(const DepthwiseStrip<T>& strip, std::int64_t channel,
                  const SumTarget<T>& target) {
  constexpr int kPixels = kVectors == 1 ? 2 * kDepthwisePixels : kDepthwisePixels;
  const std::int64_t whole = strip.pixels / kPixels * kPixels;
  sum_taps<T, kPixels, kVectors>(strip, 0, whole, channel, target);
  sum_taps<T, 1, kVectors>(strip, whole, strip.pixels, channel, target);
}

template <class T>
void sum_strip(const DepthwiseStrip<T>& strip, T* out, std::int64_t offset, const Finish& finish) {
  constexpr std::int64_t kLanes = Simd<T>::kLanes;
  static constexpr auto kByVectors = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{sum_channels<T, kIndex + 1>...};
  }(std::make_integer_sequence<int, kDepthwiseVectors>());
  for (std::int64_t channel = 0; channel < strip.channels; channel += kDepthwiseVectors * kLanes) {
    const std::int64_t count = std::min(kDepthwiseVectors * kLanes, strip.channels - channel);
    const std::int64_t last = (count - 1) / kLanes;
    kByVectors[last](strip, channel,
                     {out, offset + channel, channel, strip.channels,
                      static_cast<int>(count - last * kLanes), finish});
  }
}

/// The images have a channel for each of the output's.
template <class T>
void sum_depthwise(const KernelContext& context, const Patches<T>& patches, const T* filter, T* out,
                   const Epilogue& epilogue) {
  const ImageSweep& sweep = patches.sweep();
  const std::int64_t channels = sweep.channels;
  const std::int64_t taps = sweep.rows.taps * sweep.cols.taps;
  const std::int64_t pixels = output_pixels(sweep);
  const std::int64_t strip_pixels = channels <= 64 ? 128 : channels <= 256 ? 32 : 8;
  const SmallScratch<T, 1024> zeros(channels);
  std::fill_n(zeros.data(), channels, T(0));
  const SmallScratch<PatchPiece, 64> pieces(taps);
  PatchPiece* piece = pieces.data();
  for (std::int64_t row = 0; row < sweep.rows.taps; ++row) {
    for (std::int64_t col = 0; col < sweep.cols.taps; ++col)
      *piece++ = {row, col * sweep.cols.dilation * channels, channels};
  }
  const auto sum_strips = [&](std::int64_t begin, std::int64_t end) {
    const FlushedSubnormals mode(epilogue.flushes_subnormals);
    const SmallScratch<const T*, 1280> starts(taps * strip_pixels);
    for (std::int64_t first = begin * strip_pixels; begin < end; ++begin, first += strip_pixels) {
      const std::int64_t count = std::min(strip_pixels, pixels - first);
      patches.locate(first, count, {pieces.data(), piece}, zeros.data(), nullptr, starts.data());
      sum_strip<T>({starts.data(), count, taps, channels, filter}, out, first * channels,
                   epilogue.finish);
      if (epilogue.apply) epilogue.apply({first * channels, count, channels, channels});
    }
  };
  const double ns_per_pixel =
      static_cast<double>(taps * ceil_div(channels, Simd<T>::kLanes)) * 0.6 +
      static_cast<double>(channels) * (epilogue.ns_per_element + kNsPerByte * sizeof(T));
  context.parallel_for(ceil_div(pixels, strip_pixels),
                       ns_per_pixel * static_cast<double>(std::min(strip_pixels, pixels)),
                       sum_strips);
}

}  // namespace

void convolve_depthwise(const KernelContext& context, const ImageSweep& sweep, const Tensor& images,
                        const Tensor& filter, void* out, const Epilogue& epilogue) {
  if (sweep.output_channels == 0) return;
  ImageSweep spread = sweep;
  spread.channels = sweep.output_channels;
  Tensor repeated;
  if (spread.channels != sweep.channels) {
    const Dims dims = {images.size(), spread.channels / sweep.channels};
    repeated = Tensor(images.dtype(), Shape(dims));
    if (images.size() > 0) copy_strided(context, images.data(), dims, {1, 0}, repeated);
  }
  dispatch(kFloats, images.dtype(), [&]<class T>() {
    const Patches<T> patches(spread, (repeated.has_value() ? repeated : images).values<T>().data());
    sum_depthwise(context, patches, filter.values<T>().data(), static_cast<T*>(out), epilogue);
  });
}

}  // namespace headrace::cpu
