#pragma once

#include <random>
#include <span>

#include "workbench/inputs/landmarks.h"

namespace headrace::workbench {

/// A way of filling a tensor of floats that brings out some kind of fault. All values are finite.
struct FloatKind {
  const char* label;
  double (*draw)(std::mt19937& engine, const Landmarks& landmarks);
  enum Rows : std::uint8_t { kFree, kSomeZero, kEachConstant } rows = kFree;
};

/// The ordinary kind comes first, and the rest in the order of how much they tend to show.
std::span<const FloatKind> float_kinds();

Tensor floats_of_kind(const FloatKind& kind, const Type& type, const Landmarks& landmarks,
                      std::mt19937& engine);

/// The whole numbers that a graph takes for one of its inputs, such as the rows of a table.
struct Domain {
  std::int64_t least = 0;
  std::int64_t most = 1;
  bool is_unbounded = false;  // it takes any value of the input's dtype
};

inline constexpr int kWholeNumberKinds = 9;

/// By turns across the domain, a mask, small values, those beside the graph's own numbers, one
/// value throughout, and large neighbours.
Tensor whole_numbers(int turn, const Type& type, const Domain& domain, const Landmarks& landmarks,
                     std::mt19937& engine);

}  // namespace headrace::workbench
