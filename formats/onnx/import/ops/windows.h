#pragma once

#include "formats/onnx/import/source.h"

namespace headrace::onnx::importing {

/// How the window of a convolution or a pool slides. Our kernels have the channels last and at
/// least two axes, so one axis is treated as an image of one row.
class Windows {
 public:
  Windows(Source& node, Sizes taps);

  /// From ONNX's layout to ours, and back.
  Expr image_of(const Expr& x) const;
  Expr result_from(const Expr& image) const;
  /// One number for each of the node's axes, with `filler` for an added row. None give all
  /// `filler`.
  Integers per_axis(const Integers& given, std::int64_t filler, std::string_view name) const;

  int axes() const { return static_cast<int>(taps.size()); }
  Size reach(int axis) const { return (taps[axis] - 1) * dilations[axis] + 1; }
  bool is_dilated() const;
  bool pads_to_same_size() const { return auto_pad.starts_with("SAME"); }

  /// For each of the window's axes.
  struct Padding {
    bool is_none() const;
    /// Adds it to an image.
    Expr around(const Expr& image, const Expr& value) const;

    Sizes before;
    Sizes after;
  };
  Padding padding_for(const Expr& image) const;

  /// With a 1 for the batch and the channels, as our attributes have them.
  static Integers for_all_axes(Integers numbers);
  /// For a 2-D op. Nothing unless all amounts are known.
  static std::optional<Attrs> padding_attrs(const Padding& padding);

  Sizes taps;
  Integers strides;
  Integers dilations;
  std::string auto_pad;
  Padding stated;

 private:
  bool has_added_row_;
};

}  // namespace headrace::onnx::importing
