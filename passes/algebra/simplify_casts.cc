#include <limits>

#include <headrace/dtype_sets.h>

#include "passes/algebra/simplify.h"

namespace headrace {
namespace {

/// The binary digits of a real dtype, without its sign.
int digits_of(DType dtype) {
  if (is_half(dtype)) return dtype == DType::kFloat16 ? 11 : 8;
  return dispatch(kReals | kBools, dtype, []<class T>() { return std::numeric_limits<T>::digits; });
}

bool is_floating(DType dtype) { return contains(kFloats | kHalves, dtype); }

/// Whether `to` holds every value of `from`.
bool is_lossless(DType from, DType to) {
  if (contains(kComplexes, to)) {
    return from == DType::kComplex64 ||
           is_lossless(from, to == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64);
  }
  if (!contains(kReals | kHalves | kBools, from) || digits_of(to) < digits_of(from)) return false;
  // float16 has more digits than bfloat16, but less range.
  if (is_floating(from)) return contains(kFloats, to);
  return !contains(kSignedInts, from) || !contains(kUnsignedInts, to);
}

}  // namespace

Match simplify_casts(const Node& node, Simplifier& simplifier) {
  if (node.op != "Cast") return {};
  const Value& middle = node.inputs[0];
  const DType to = node.outputs[0].dtype;
  if (middle.dtype() == to) return middle;
  if (middle.node->op != "Cast" || !simplifier.cannot_fail(*middle.node)) return {};
  const Value& source = middle.node->inputs[0];
  if (!is_lossless(source.dtype(), middle.dtype()))
    return Decline{"the first cast may lose something"};
  if (source.dtype() == to) return source;
  // A value that is out of range wraps if it comes as an integer, and saturates if not.
  if (contains(kInts, source.dtype()) && !contains(kInts, middle.dtype()) &&
      !is_lossless(source.dtype(), to))
    return Decline{"the second cast treats a float and an integer differently"};
  return simplifier.rewriter.add("Cast", {source}, {{"DstT", to}});
}

}  // namespace headrace
