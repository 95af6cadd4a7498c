#pragma once

#include <vector>

#include <headrace/shape.h>

namespace headrace {

/// Where each element of a result is read: at `place` in the source, plus what each coordinate
/// adds. Offsets and strides count elements, and operands are named by their position.
struct IndexMap {
  static constexpr int kNone = -1;

  /// A number that grows by a fixed step along each of `axes`.
  struct Affine {
    Dims steps;
    std::int64_t offset = 0;
  };

  /// What happens to a coordinate that is not in [0, limit).
  enum class Edge : std::uint8_t { kUnreached, kFill, kFail, kClamp, kReflect, kSymmetric };

  /// `position`, plus the integer at `entry` in the operand `table`, if there is one.
  struct Coordinate {
    Edge edge;
    std::int64_t limit;
    std::int64_t stride;  // in the source
    Affine position;
    int table = kNone;
    Affine entry = {};
  };

  /// It reads the first element everywhere.
  explicit IndexMap(const Shape& result) : shape(result), axes(result), place(zero()) {}

  Affine zero() const { return {Dims::filled(axes.size(), 0)}; }
  /// The result's own position along an axis, plus `offset`.
  Affine along(int axis, std::int64_t offset = 0) const;

  /// The same map with as few axes as can be.
  IndexMap joined() const;
  /// Of a joined map: runs of the result whose length divides this, and their start, are such runs
  /// of the source too, and lie on one side of each edge.
  std::int64_t run_length() const;

  Shape shape;
  Dims axes;  // that go through the result in its order; they may split those of `shape`
  Affine place;
  std::vector<Coordinate> coordinates;
  int source = 0;    // without one, the result is the place itself
  int fill = kNone;  // a scalar; without one, zero
};

}  // namespace headrace
