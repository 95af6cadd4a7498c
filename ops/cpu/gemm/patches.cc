#include "ops/cpu/gemm/patches.h"

#include <bit>
#include <utility>

#include "ops/cpu/base/quotient.h"
#include "ops/cpu/base/simd.h"

namespace headrace::cpu {
namespace {

// These wrap around, so that one comparison tests both ends of a range.
using Positions = Simd<std::uint64_t>;

/// Where the windows of some pixels have their first taps.
struct WindowCorners {
  static constexpr std::int64_t kMost = 128;
  using Array = std::array<std::uint64_t, kMost + Positions::kLanes>;

  WindowCorners(const ImageSweep& sweep, std::int64_t first_pixel, std::int64_t pixels) {
    const auto& [batch, rows, cols, channels, output_channels] = sweep;
    const std::int64_t line = quotient(first_pixel, cols.output);
    std::int64_t image = quotient(line, rows.output);
    std::int64_t out_row = line - image * rows.output;
    std::int64_t out_col = first_pixel - line * cols.output;
    const auto step = static_cast<std::uint64_t>(cols.stride * channels);
    Positions::Vector steps;
    for (int lane = 0; lane < Positions::kLanes; ++lane) steps[lane] = lane * step;
    for (std::int64_t done = 0; done < pixels; out_col = 0) {
      const std::int64_t end = std::min(pixels, done + cols.output - out_col);
      const std::int64_t row = rows.position(out_row, 0);
      const auto row_start =
          static_cast<std::uint64_t>((image * rows.input + row) * cols.input * channels);
      auto left = steps + static_cast<std::uint64_t>(cols.position(out_col, 0) * channels);
      for (; done < end; done += Positions::kLanes, left += Positions::kLanes * step) {
        Positions::store(&tops[done], Positions::splat(row));
        Positions::store(&lefts[done], left);
        Positions::store(&offsets[done], left + row_start);
      }
      done = end;
      if (++out_row == rows.output) {
        out_row = 0;
        ++image;
      }
    }
    for (Array* array : {&tops, &lefts, &offsets}) Positions::store(&(*array)[pixels], steps);
  }

  Array tops;     // rows
  Array lefts;    // elements into those rows
  Array offsets;  // elements into all images
};

/// Every piece that is not wholly inside its image becomes `zeros`.
template <class T>
void locate_inner(const ImageSweep& sweep, const T* images, const WindowCorners& corners,
                  std::int64_t pixels, const PatchPiece& piece, const T* zeros, const T** starts) {
  const std::int64_t row_size = sweep.cols.input * sweep.channels;
  const std::int64_t down = piece.row_tap * sweep.rows.dilation;
  const auto row_limit = Positions::splat(sweep.rows.input);
  const auto left_limit = Positions::splat(std::max<std::int64_t>(0, row_size - piece.length + 1));
  const auto origin = Positions::splat(std::bit_cast<std::uint64_t>(images) +
                                       (down * row_size + piece.offset) * sizeof(T));
  const auto outside = Positions::splat(std::bit_cast<std::uint64_t>(zeros));
  const auto rows_down = Positions::splat(down);
  const auto across = Positions::splat(piece.offset);
  for (std::int64_t at = 0; at < pixels; at += Positions::kLanes) {
    auto found = origin + Positions::load(&corners.offsets[at]) * sizeof(T);
    found = Positions::load(&corners.tops[at]) + rows_down < row_limit ? found : outside;
    found = Positions::load(&corners.lefts[at]) + across < left_limit ? found : outside;
    Simd<double>::store(reinterpret_cast<double*>(starts + at),
                        std::bit_cast<Simd<double>::Vector>(found),
                        static_cast<int>(std::min<std::int64_t>(Positions::kLanes, pixels - at)));
  }
}

/// Null if none of the piece is inside the image.
template <class T>
const T* copy_partial(const ImageSweep& sweep, const T* images, const WindowCorners& corners,
                      std::int64_t pixel, const PatchPiece& piece, T*& copies) {
  constexpr std::int64_t kLanes = Simd<T>::kLanes;
  const std::int64_t row_size = sweep.cols.input * sweep.channels;
  const std::int64_t down = piece.row_tap * sweep.rows.dilation;
  const std::int64_t row = static_cast<std::int64_t>(corners.tops[pixel]) + down;
  const std::int64_t left = static_cast<std::int64_t>(corners.lefts[pixel]) + piece.offset;
  const std::int64_t begin = std::max<std::int64_t>(0, -left);
  const std::int64_t end = std::min(piece.length, row_size - left);
  if (row < 0 || row >= sweep.rows.input || begin >= end) return nullptr;
  const std::int64_t start =
      static_cast<std::int64_t>(corners.offsets[pixel]) + down * row_size + piece.offset;
  const auto lanes = [](std::int64_t count) {
    return static_cast<int>(count < kLanes ? count : kLanes);
  };
  for (std::int64_t i = 0; i < piece.length; i += kLanes)
    Simd<T>::store(copies + i, typename Simd<T>::Vector{}, lanes(piece.length - i));
  for (std::int64_t i = begin; i < end; i += kLanes)
    Simd<T>::store(copies + i, Simd<T>::load(images + (start + i), lanes(end - i)), lanes(end - i));
  return std::exchange(copies, copies + piece.length);
}

}  // namespace

template <class T>
Patches<T>::Patches(const ImageSweep& sweep, const T* images) : sweep_(sweep), images_(images) {
  const Sweep& cols = sweep.cols;
  if (cols.input == 1 && cols.taps == 1 && cols.output == 1 && cols.pad_before == 0)
    std::swap(sweep_.rows, sweep_.cols);
}

template <class T>
void Patches<T>::locate(std::int64_t first_pixel, std::int64_t pixels,
                        std::span<const PatchPiece> pieces, const T* zeros, T* copies,
                        const T** starts) const {
  const Sweep& cols = sweep_.cols;
  const auto inner_limit = static_cast<std::uint64_t>(
      std::max<std::int64_t>(0, (cols.input - cols.taps) * sweep_.channels + 1));
  const bool has_partial_pieces =
      copies &&
      (cols.pad_before > 0 || cols.position(cols.output - 1, cols.taps - 1) >= cols.input);
  for (std::int64_t done = 0; done < pixels; done += WindowCorners::kMost) {
    const std::int64_t count = std::min(WindowCorners::kMost, pixels - done);
    const WindowCorners corners(sweep_, first_pixel + done, count);
    for (std::int64_t i = 0; i < std::ssize(pieces); ++i)
      locate_inner(sweep_, images_, corners, count, pieces[i], zeros, starts + i * pixels + done);
    for (std::int64_t pixel = 0; has_partial_pieces && pixel < count; ++pixel) {
      if (corners.lefts[pixel] < inner_limit) continue;
      for (std::int64_t i = 0; i < std::ssize(pieces); ++i) {
        if (const T* copy = copy_partial(sweep_, images_, corners, pixel, pieces[i], copies))
          starts[i * pixels + done + pixel] = copy;
      }
    }
  }
}

template <class T>
PatchMatrix<T>::PatchMatrix(const ImageSweep& sweep, const T* images, std::int64_t group_channels)
    : patches_(sweep, images) {
  // Longer pieces pay for the copies at the borders only where there are few channels.
  constexpr std::int64_t kManyChannels = 64;
  const Sweep& cols = patches_.sweep().cols;
  joins_taps_ = cols.taps > 1 && cols.dilation == 1 && group_channels == sweep.channels &&
                group_channels < kManyChannels;
  run_ = joins_taps_ ? cols.taps * group_channels : group_channels;
  per_row_ = joins_taps_ ? 1 : cols.taps;
}

template <class T>
std::int64_t PatchMatrix<T>::most_pieces(std::int64_t depth) const {
  return quotient(depth, run_) + 2;
}

template <class T>
void PatchMatrix<T>::locate(RowBlock<T>& block) const {
  alignas(kVectorBytes) static constexpr std::array<T, kMostBlockDepth> kZeros = {};
  const ImageSweep& sweep = patches_.sweep();
  std::array<PatchPiece, kMostBlockDepth> pieces;
  const std::int64_t first_run = quotient(block.first_col, run_);
  std::int64_t row_tap = quotient(first_run, per_row_);
  std::int64_t col_tap = first_run - row_tap * per_row_;
  std::int64_t skipped = block.first_col - first_run * run_;
  block.pieces = 0;
  for (std::int64_t left = block.depth; left > 0; skipped = 0) {
    const std::int64_t length = std::min(left, run_ - skipped);
    pieces[block.pieces] = {
        row_tap, col_tap * sweep.cols.dilation * sweep.channels + block.offset + skipped, length};
    block.lengths[block.pieces++] = length;
    left -= length;
    if (++col_tap == per_row_) {
      col_tap = 0;
      ++row_tap;
    }
  }
  patches_.locate(block.first_row, block.rows, std::span(pieces).first(block.pieces), kZeros.data(),
                  joins_taps_ ? block.copies : nullptr, block.starts);
}

template class Patches<float>;
template class Patches<double>;
template class PatchMatrix<float>;
template class PatchMatrix<double>;

}  // namespace headrace::cpu
