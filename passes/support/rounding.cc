#include "passes/support/rounding.h"

#include <cmath>
#include <limits>

#include <headrace/matching.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "passes/support/sensitivities.h"

namespace headrace {
namespace {

struct FloatRange {
  double least_normal;
  double largest;
  double epsilon;
};

FloatRange range_of_floats(DType dtype) {
  using Float = std::numeric_limits<float>;
  using Double = std::numeric_limits<double>;
  if (dtype == DType::kFloat64) return {Double::min(), Double::max(), Double::epsilon()};
  if (dtype == DType::kFloat32) return {Float::min(), Float::max(), Float::epsilon()};
  if (dtype == DType::kBFloat16) return {Float::min(), 0x1.fep127, 0x1p-7};
  return {0x1p-14, 65504, 0x1p-10};
}

const char* obstacle_to_rounding(detail::Sensitivities::Marks marks) {
  if ((marks & kFeedsStep) != 0)
    return "its result goes into a floor, a comparison or their like, where the last bit counts";
  if ((marks & (kFeedsEdge | kFeedsEdgeInSum)) != 0) {
    return "its result goes into a root, a logarithm, a divisor or an exponential, where another "
           "rounding can give an infinity or a NaN";
  }
  return (marks & kShowsNanBits) != 0 ? kShowsNanBitsReason : nullptr;
}

}  // namespace

bool declines_for_nan_bits(Rewriter& rewriter, const PassContext& context, const Node& node) {
  const bool shows = context.sensitivities->shows_nan_bits(rewriter.graph(), node);
  if (shows) rewriter.decline(node, kShowsNanBitsReason);
  return shows;
}

void apply_inexact_rule(Rewriter& rewriter, const PassContext& context, const Node& node,
                        const std::function<Match()>& rule) {
  apply_rule(rewriter, node, [&]() -> Match {
    Match match = rule();
    if (!std::holds_alternative<Value>(match) && !std::holds_alternative<std::vector<Value>>(match))
      return match;
    const char* obstacle = obstacle_to_rounding(context.sensitivities->of(rewriter.graph(), node));
    return obstacle ? Decline{obstacle} : match;
  });
}

bool declines_for_rounding(Rewriter& rewriter, const PassContext& context, const Node& node) {
  const char* obstacle = obstacle_to_rounding(context.sensitivities->of(rewriter.graph(), node));
  if (obstacle) rewriter.decline(node, obstacle);
  return obstacle != nullptr;
}

const char* obstacle_to_merging_addends(const Tensor& first, const Tensor& second) {
  const Tensor wide_first = cast(first, DType::kFloat64);
  const Tensor wide_second = cast(second, DType::kFloat64);
  const auto at = [](const Tensor& wide, std::int64_t i) {
    return wide.values<double>()[wide.size() == 1 ? 0 : i];
  };
  Tensor sums(DType::kFloat64, {first.size() == 1 ? second.size() : first.size()});
  for (std::int64_t i = 0; double& sum : sums.mutable_values<double>()) {
    sum = at(wide_first, i) + at(wide_second, i);
    ++i;
  }
  sums = cast(cast(sums, first.dtype()), DType::kFloat64);
  std::int64_t addends = 0;
  std::int64_t swallowed = 0;
  std::int64_t cancelled = 0;
  for (std::int64_t i = 0; i < sums.size(); ++i) {
    const double a = at(wide_first, i);
    const double b = at(wide_second, i);
    addends += b != 0 ? 1 : 0;
    // Either way, 16 of a float's 24 bits must be left.
    swallowed += std::abs(at(sums, i) - a - b) > 0x1p-16 * std::abs(b) ? 1 : 0;
    cancelled += std::abs(at(sums, i)) < 0x1p-8 * std::abs(a) ? 1 : 0;
  }
  // An idiom adds one number, or is the same in every place. Among trained values, either of these
  // happens here and there by chance.
  const std::int64_t telling =
      second.size() == 1 || is_uniform(second) ? 1 : std::max<std::int64_t>(addends, 1);
  if (swallowed >= telling)
    return "the second constant may be a guard, which the first would swallow";
  if (cancelled >= telling)
    return "the constants cancel, so the rounding between them may be the point";
  return nullptr;
}

bool keeps_precision(double product, DType dtype) {
  const FloatRange range = range_of_floats(dtype);
  return std::abs(product) >= range.least_normal && std::abs(product) <= range.largest;
}

bool leaves_headroom(double term, DType dtype) {
  const FloatRange range = range_of_floats(dtype);
  // Where the term centers `x`, the result is small, and keeps the term's whole rounding error.
  constexpr double kLargestError = 0x1p-12;
  return std::abs(term) <= (is_half(dtype) ? 16 : kLargestError / range.epsilon);
}

}  // namespace headrace
