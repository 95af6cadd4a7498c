#pragma once

#include <random>

#include "workbench/subject.h"

namespace headrace::workbench {

enum class Values : std::uint8_t {
  kOrdinary,  // floats near 1 of either sign, and small positive integers
  kSpecial,   // half of them NaN, infinities, signed zeros, subnormals, extremes or whole numbers
  kSparse,    // ordinary, but for about one that is not finite in each row, which a sum does not
              // drown
  kWide,      // floats of any magnitude
  kHuge,      // and integers of any magnitude too
};

Tensor seeded_tensor(DType dtype, const Shape& shape, Values values, std::mt19937& engine);

/// Feeds each placeholder that is not fed with ordinary values. It tries other open sizes, and
/// smaller integers, until the graph runs. Throws if shapes are open and nothing does. A guess
/// is scaled down to `most_elements` for each input.
void feed_placeholders(Subject& subject, double most_elements = 0x1p21);

/// "float32[8,4]" for each feed.
Json describe_feeds(const Feeds& feeds);

}  // namespace headrace::workbench
