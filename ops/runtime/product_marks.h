#pragma once

#include <headrace/node.h>

// Attributes by which inexact passes give the kernel of a product some freedom.
namespace headrace {

/// Its float32 operands may be rounded to TF32.
inline constexpr const char* kTf32Attr = "_tf32";
/// It may take subnormal numbers for zero, and give zero in their place.
inline constexpr const char* kFlushAttr = "_flush_subnormals";
/// A convolution may use Winograd's algorithm.
inline constexpr const char* kWinogradAttr = "_winograd";

inline bool flushes_subnormals(const Node& node) { return node.attrs.contains(kFlushAttr); }

}  // namespace headrace
