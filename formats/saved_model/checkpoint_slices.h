#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <headrace/tensor.h>

// The parts of a partitioned variable.
namespace headrace {

/// A box within a tensor. A length of kWholeAxis stands for all of its axis.
struct TensorBox {
  static constexpr std::int64_t kWholeAxis = -1;
  Dims starts;
  Dims lengths;

  static TensorBox all_of(const Shape& shape);
  /// With every length given. Throws unless the box lies within `shape`.
  TensorBox within(const Shape& shape) const;
  /// Both must have every length given.
  TensorBox overlap(const TensorBox& other) const;
  Shape shape() const { return Shape(lengths); }
};

/// A saver's "6 4 0,3:-".
struct SliceSpec {
  static SliceSpec parse(std::string_view spec);
  Shape whole;
  TensorBox box;
};

/// The box of a slice spec, with every length given. The whole tensor's shape must be `shape`.
TensorBox parse_slice_spec(std::string_view spec, const Shape& shape);

/// The key under which a checkpoint holds this part of a tensor.
std::string slice_key(std::string_view name, const TensorBox& box);

struct TensorPart {
  TensorBox box;
  Tensor values;
};

/// The elements in `wanted`. Throws unless the parts hold each of them once.
Tensor join_parts(DType dtype, const TensorBox& wanted, const std::vector<TensorPart>& parts);

}  // namespace headrace
