#pragma once

#include <headrace/matching.h>

// The guards of the inexact passes, which may round differently and nothing more.
namespace headrace {

/// Why `(x + first) + second` must not become `x + (first + second)`, or null if it may. The
/// constants have one floating-point dtype and one size, or else one has a single element.
const char* obstacle_to_merging_addends(const Tensor& first, const Tensor& second);

/// Whether `dtype` holds this product of constants to its full precision.
bool keeps_precision(double product, DType dtype);

/// Whether a term this large can be taken out of a product, as in `(x + a) * b` to `x * b + a * b`,
/// without its rounding swamping a small result, or `x * b` overflowing where the whole did not.
bool leaves_headroom(double term, DType dtype);

}  // namespace headrace
