#include <headrace/rule.h>

#include "test/passes/rewrites.h"

namespace headrace {
namespace {

const Term kX = Term::variable("x");
const Term kW = Term::variable("w");
const Term kV = Term::variable("v");

std::string formula_after_rule(Rule rule, const std::string& statements) {
  rule.name = "rule_on_test";
  pass_registry().replace(rule_pass(rule));
  return formula_after(rule.name, graph_of(statements));
}

TEST(Rules, TryOtherOrdersWhereTheConditionFails) {
  const Rule rule{.before = {kX * kW},
                  .after = {Term::op("MulNoNan", {kX, kW})},
                  .where = [](const Bindings& match) { return match[kW].shape().is_scalar(); }};
  EXPECT_EQ(formula_after_rule(rule, "a: float32<>; b: float32<3>; y = Mul(a, b)"),
            "MulNoNan(b, a)");
  EXPECT_EQ(formula_after_rule(rule, "a: float32<3>; y = Mul(a, a)"), "Mul(a, a)");
}

TEST(Rules, GiveANumberTheDTypeOfItsNeighbour) {
  const Rule rule{.before = {kX + kX}, .after = {kX * 2}};
  EXPECT_EQ(formula_after_rule(rule, "a: int64; y = Add(a, a)"), "Mul(a, int64<>[2])");
}

TEST(Rules, PassOnAnAttribute) {
  const Term::AttrVariables keep = {{"keep_dims", "keep"}};
  pass_registry().replace(rule_pass({"rule_on_test",
                                     {Term::op("Max", {-kX, kW}, {}, keep)},
                                     {-Term::op("Min", {kX, kW}, {}, keep)}}));
  const std::string text =
      graph_of("a: float32<3>; i = int32<>[0]; n = Neg(a); y = Max(n, i) keep_dims=true");
  EXPECT_THAT(after("rule_on_test", text, {"y"}), HasSubstr("Min(a, i) keep_dims=true"));
}

TEST(Rules, KeepWhatTheirNodesWaitedFor) {
  const std::string text = graph_of(
      "a: float32<3>; c: bool<>; check = Assert(c, a); n = Neg(a, ^check); m = Neg(n); y = Exp(m)");
  EXPECT_THAT(after("simplify.neg_neg", text, {"y"}), HasSubstr("Exp(a, ^check)"));
}

TEST(Rules, ReplaceSeveralResultsByValuesOfTheirOwn) {
  const Term both = Term::op("Pack", {kW, kV}) * kX;
  const Term parts = Term::op("Unpack", {both}, {{"num", 2}});
  const Rule rule{.before = {kW * kX, kV * kX}, .after = {-(-parts[0]), -(-parts[1])}};
  EXPECT_EQ(formula_after_rule(rule,
                               "s: float32<>; a: float32<3>; b: float32<3>; p = Mul(a, s); "
                               "q = Mul(b, s); y = Sub(p, q)")
                .find("Sub(Neg(Neg("),
            0);
  const std::string text = graph_of(
      "s: float32<>; a: float32<3>; b: float32<3>; p = Mul(a, s); q = Mul(b, s); y = Sub(p, q)");
  EXPECT_EQ(y_after("rule_on_test", text, feeds_for(text)), y_after("none", text, feeds_for(text)));
}

}  // namespace
}  // namespace headrace
