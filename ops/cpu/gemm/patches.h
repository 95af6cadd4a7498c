#pragma once

#include <span>

#include "ops/cpu/gemm/gemm.h"
#include "ops/shapes/nn_shapes.h"

// A patch is what lies under the window of one output pixel, with zeros for padding.
namespace headrace::cpu {

/// Adjacent elements of a patch that are adjacent in the image too.
struct PatchPiece {
  std::int64_t row_tap;
  std::int64_t offset;  // in an image's row, from the first channel under the first tap
  std::int64_t length;
};

template <class T>
class Patches {
 public:
  Patches(const ImageSweep& sweep, const T* images);

  /// Its rows and columns are swapped if that makes the image one row.
  const ImageSweep& sweep() const { return sweep_; }

  /// Sets `starts`, by piece and then by pixel. A piece that is all padding is `zeros`, and one
  /// that is partly so is put together in `copies`, which is null unless pieces span several taps.
  void locate(std::int64_t first_pixel, std::int64_t pixels, std::span<const PatchPiece> pieces,
              const T* zeros, T* copies, const T** starts) const;

 private:
  ImageSweep sweep_;
  const T* images_;
};

/// The matrix with a row for each patch, over the channels of one group.
template <class T>
class PatchMatrix final : public LeftFactor<T> {
 public:
  PatchMatrix(const ImageSweep& sweep, const T* images, std::int64_t group_channels);

  void locate(RowBlock<T>& block) const override;
  std::int64_t most_pieces(std::int64_t depth) const override;
  bool makes_copies() const override { return joins_taps_; }

 private:
  Patches<T> patches_;
  bool joins_taps_;       // a run is a row of taps, and not just one
  std::int64_t run_;      // the elements in one
  std::int64_t per_row_;  // runs in a row of taps
};

}  // namespace headrace::cpu
