#pragma once

#include <functional>

#include <headrace/node.h>

// Ops whose outputs are evenly spaced parts of one input. Their kernels copy those parts, and
// fused code reads them where they lie.
namespace headrace {

/// Part of a row-major array. The offset and the strides count elements.
struct View {
  static View whole(const Shape& shape);
  /// The strides with which a loop of this rank reads the view, broadcasting it.
  Dims broadcast_strides(int rank) const;

  Shape shape;
  Dims strides;
  std::int64_t offset = 0;
};

/// Drops the axes of length 1 from `dims`, and joins neighbours wherever all `strides` allow it.
/// At least one axis is left.
void join_axes(Dims& dims, std::span<Dims> strides);

/// For a Split, Unpack, Slice or StridedSlice.
class Slicer {
 public:
  static bool handles(const Node& node);
  /// Which input is sliced. The others hold indices.
  static int data_input(const Node& node) { return node.op == "Split" ? 1 : 0; }

  static std::int64_t output_count(const Node& node);

  explicit Slicer(const Node& node);

  /// Output `port` of an input of this shape, which must have a rank. Of a shape that is not fully
  /// known, only the view's shape means anything. Throws if the indices do not fit.
  View view(const Shape& input, std::span<const Dims> indices, int port) const {
    return rule_(input, indices, port);
  }

 private:
  std::function<View(const Shape&, std::span<const Dims>, int)> rule_;
};

/// The node's other inputs, if all are constants.
std::optional<std::vector<Dims>> constant_indices(const Node& node);

}  // namespace headrace
