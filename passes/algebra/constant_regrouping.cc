#include <algorithm>
#include <cmath>

#include <headrace/dtype_sets.h>
#include <headrace/matching.h>
#include <headrace/shape_rules.h>

#include "passes/builtin_passes.h"
#include "passes/support/rounding.h"

namespace headrace {
namespace {

/// `x * constant`.
struct Scaling {
  Value x;
  Tensor constant;
};

/// `x + constant`, or `constant - x`.
struct Shifting {
  Value x;
  Tensor constant;
  bool negates_x = false;
};

bool holds_for_all(const Tensor& tensor, bool (*test)(double, DType)) {
  const Tensor wide = cast(tensor, DType::kFloat64);
  return std::ranges::all_of(wide.values<double>(),
                             [&](double value) { return test(value, tensor.dtype()); });
}

bool is_all_normal(const Tensor& tensor) { return holds_for_all(tensor, keeps_precision); }

class Regrouper {
 public:
  Regrouper(Rewriter& rewriter, const PassContext& context)
      : rewriter_(rewriter), context_(context) {}

  Match regroup(const Node& node) {
    if (node.op == "Pow") return expand_power(node.inputs[0], node.inputs[1]);
    if (const auto outer = as_shifting(node)) return regroup_shift(*outer);
    const auto outer = as_scaling(node);
    if (!outer) return {};
    Match match = regroup_scale(*outer);
    if (!is_division(node) || std::holds_alternative<Value>(match)) return match;
    if (!is_all_normal(outer->constant)) return Decline{"the reciprocal is out of range"};
    return build(*outer);
  }

 private:
  static constexpr const char* kOutOfRange =
      "the combined constant is too large, too small or zero";

  Tensor compute(const std::string& op, const std::vector<Tensor>& inputs) {
    return computed(rewriter_, context_, op, inputs);
  }

  /// Nothing where broadcasting would make a larger constant than either.
  std::optional<Tensor> combine(const std::string& op, const Tensor& a, const Tensor& b) {
    if (broadcast_shape(a.shape(), b.shape()).num_elements() > std::max(a.size(), b.size()))
      return std::nullopt;
    return compute(op, {a, b});
  }

  std::optional<Scaling> as_scaling(const Node& node) {
    if (node.op != "Mul" && !is_division(node)) return std::nullopt;
    if (const Tensor* right = node.inputs[1].constant())
      return Scaling{node.inputs[0], is_division(node) ? compute("Reciprocal", {*right}) : *right};
    const Tensor* left = node.inputs[0].constant();
    return left && node.op == "Mul" ? std::optional(Scaling{node.inputs[1], *left}) : std::nullopt;
  }

  std::optional<Shifting> as_shifting(const Node& node) {
    const bool subtracts = node.op == "Sub";
    if (!is_addition(node) && !subtracts) return std::nullopt;
    if (const Tensor* right = node.inputs[1].constant())
      return Shifting{node.inputs[0], subtracts ? compute("Neg", {*right}) : *right};
    const Tensor* left = node.inputs[0].constant();
    return left ? std::optional(Shifting{node.inputs[1], *left, subtracts}) : std::nullopt;
  }

  // A step that has other uses would run anyway, so merging it saves nothing.
  bool is_private(const Value& x) const { return rewriter_.graph().use_count(*x.node) == 1; }
  std::optional<Scaling> scaling_before(const Value& x) {
    return is_private(x) ? as_scaling(*x.node) : std::nullopt;
  }
  std::optional<Shifting> shifting_before(const Value& x) {
    return is_private(x) ? as_shifting(*x.node) : std::nullopt;
  }

  Value build(const Scaling& step) {
    return rewriter_.add("Mul", {step.x, rewriter_.constant(step.constant)});
  }
  Value build(const Shifting& step) {
    const Value constant = rewriter_.constant(step.constant);
    return step.negates_x ? rewriter_.add("Sub", {constant, step.x})
                          : rewriter_.add("AddV2", {step.x, constant});
  }

  /// `(x + c) * factor` as `x * factor + c * factor`, with `scaled_x` for the first product.
  std::optional<Shifting> distributed(const Shifting& inner, const Tensor& factor,
                                      const Scaling& scaled_x) {
    const auto constant = combine("Mul", inner.constant, factor);
    if (!constant || !holds_for_all(*constant, leaves_headroom) ||
        !is_all_normal(scaled_x.constant))
      return std::nullopt;
    return Shifting{build(scaled_x), *constant, inner.negates_x};
  }

  /// `(x * a) * b` and `(x * a + b) * c`.
  Match regroup_scale(const Scaling& outer) {
    const auto shift = shifting_before(outer.x);
    const auto inner = scaling_before(shift ? shift->x : outer.x);
    if (!inner) return {};
    const auto factor = combine("Mul", inner->constant, outer.constant);
    if (!factor || !is_all_normal(*factor)) return Decline{kOutOfRange};
    if (!shift) return build(Scaling{inner->x, *factor});
    const auto result = distributed(*shift, outer.constant, {inner->x, *factor});
    return result ? Match(build(*result)) : Decline{kOutOfRange};
  }

  /// `(x + a) + b` and `(x + a) * b + c`.
  Match regroup_shift(const Shifting& outer) {
    const auto scale = scaling_before(outer.x);
    auto inner = shifting_before(scale ? scale->x : outer.x);
    if (!inner) return {};
    if (scale) inner = distributed(*inner, scale->constant, {inner->x, scale->constant});
    if (!inner) return Decline{kOutOfRange};
    const Tensor first = outer.negates_x ? compute("Neg", {inner->constant}) : inner->constant;
    const auto sum = combine("AddV2", first, outer.constant);
    if (!sum || !is_all_finite(*sum)) return Decline{kOutOfRange};
    if (const char* purpose =
            obstacle_to_merging_addends(spread(first, *sum), spread(outer.constant, *sum)))
      return Decline{purpose};
    return build(Shifting{inner->x, *sum, inner->negates_x != outer.negates_x});
  }

  Tensor spread(const Tensor& constant, const Tensor& like) {
    if (constant.size() == 1 || constant.size() == like.size()) return constant;
    return compute("AddV2", {constant, Tensor::zeros(like.dtype(), like.shape())});
  }

  Match expand_power(const Value& x, const Value& exponent) {
    const auto power = uniform_value(exponent);
    if (!power) return {};
    if (!broadcasts_into(exponent.shape(), x.shape()))
      return Decline{"the exponent may broadcast the base"};
    const auto apply = [&](const char* op, const Value& value) {
      return rewriter_.add(op, {value});
    };
    if (power == 1) return x;
    if (power == 2) return apply("Square", x);
    if (power == 3) return rewriter_.add("Mul", {apply("Square", x), x});
    if (power == 4) return apply("Square", apply("Square", x));
    if (power == -1) return apply("Reciprocal", x);
    if (power == -2) return apply("Square", apply("Reciprocal", x));
    if (std::abs(*power) != 0.5) return {};
    // Unlike the roots, Pow takes -inf for inf, and -0 for 0.
    const auto number = [&](double value) {
      return rewriter_.constant(cast(Tensor::scalar(value), x.dtype()));
    };
    const Value is_lowest = rewriter_.add("Equal", {x, number(-HUGE_VAL)});
    const Value base = rewriter_.add("SelectV2", {is_lowest, number(HUGE_VAL), x});
    return apply("Abs", apply(power == 0.5 ? "Sqrt" : "Rsqrt", base));
  }

  Rewriter& rewriter_;
  const PassContext& context_;
};

void regroup_constants(Rewriter& rewriter, const PassContext& context) {
  Regrouper regrouper(rewriter, context);
  rewriter.for_each_node([&](const Node& node) {
    if (!node.has(kElementwise) || !contains(kFloats, node.outputs[0].dtype)) return;
    apply_inexact_rule(rewriter, context, node, [&] { return regrouper.regroup(node); });
  });
}

}  // namespace

Pass constant_regrouping_pass() {
  Pass pass{
      .name = "constant_regrouping",
      .summary = "Merges constant factors and addends, and replaces division and small powers.",
      .run = regroup_constants,
      .is_exact = false};
  pass.growth = Growth::kComputesConstants;
  return pass;
}

}  // namespace headrace
