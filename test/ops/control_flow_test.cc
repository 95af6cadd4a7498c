#include <headrace/datasets.h>

#include "test/support/helpers.h"

namespace headrace {
namespace {

class ControlFlow : public testing::Test {
 protected:
  using Exprs = std::vector<Expr>;

  Tensor value_of(const Expr& y, const std::map<std::string, Tensor>& feeds, const char* passes) {
    return Session(module, {.passes = passes}).run({y.name()}, feeds)[0];
  }

  Module module{op_registry()};
  Builder builder{module};
};

TEST_F(ControlFlow, IfRunsOnlyTheBranchThatIsTaken) {
  const Expr x = builder.placeholder("x", DType::kInt32, {});
  const Expr y = cond(
      x != 0, {x}, [](Builder&, const Exprs& in) { return Exprs{12 / in[0]}; },
      [](Builder&, const Exprs& in) { return Exprs{in[0] - 1}; })[0];
  for (const char* passes : {"none", "default"}) {
    EXPECT_EQ(value_of(y, {{"x", Tensor::scalar(4)}}, passes), Tensor::scalar(3));
    EXPECT_EQ(value_of(y, {{"x", Tensor::scalar(0)}}, passes), Tensor::scalar(-1));
  }
}

TEST(Optionals, AddUpAlsoInsideLists) {
  for (const char* passes : {"none", "default"}) {
    const Session session(load_module(source_path("test/ops/samples/optionals.hr")),
                          {.passes = passes});
    EXPECT_THAT(session.run({"parts", "parts:1", "has_value", "twice", "values", "unused"}),
                ElementsAre(tensor("float32<2>[2,4]"), Tensor::scalar(6), Tensor::scalar(false),
                            tensor("float32<2>[2,4]"), tensor("float32<2>[2,4]"),
                            tensor("float32<2,0>[]")));
  }
}

TEST(Optionals, RefuseToGiveWhatTheyLack) {
  const Session session(parse(R"(
x = Const() value=float32<2>[1,2]
none = OptionalNone()
some = OptionalFromValue(x)
absent = OptionalGetValue(none) output_types=[float32] output_shapes=[<*>]
other = OptionalGetValue(some) output_types=[float32] output_shapes=[<3>]
sum = AddN(some, none)
mixed = OptionalHasValue(sum)
)"));
  EXPECT_THAT(error_of([&] { session.run({"absent"}); }), HasSubstr("has no value"));
  EXPECT_THAT(error_of([&] { session.run({"other"}); }), HasSubstr("float32[2], not float32[3]"));
  EXPECT_THAT(error_of([&] { session.run({"mixed"}); }), HasSubstr("cannot be added"));
}

TEST_F(ControlFlow, AnyTensorCanBeACondition) {
  const auto returning = [&](bool value) {
    return builder
        .function("branch", {},
                  [&](Builder& body, const Exprs&) { return Exprs{body.constant(value)}; })
        .function;
  };
  const Attrs attrs = {{"then_branch", returning(true)},
                       {"else_branch", returning(false)},
                       {"Tout", std::vector{DType::kBool}}};
  for (const auto& [text, wanted] : {std::pair{"float32<>[0.5]", true},
                                     {"int64<>[0]", false},
                                     {"string<>[\"\"]", false},
                                     {"string<>[\"0\"]", true},
                                     {"bool<1>[false]", true},
                                     {"int32<0>[]", false}}) {
    const Expr y = builder.op("If", {builder.constant(tensor(text))}, attrs);
    EXPECT_EQ(value_of(y, {}, "default"), Tensor::scalar(wanted)) << text;
  }
}

TEST_F(ControlFlow, AFailedAssertShowsItsData) {
  const Expr x = builder.placeholder("x", DType::kInt32, {});
  const Expr check = builder.op("Assert", {x > 0, builder.constant<std::string>("x is"), x});
  const Expr y = builder.op("Identity", {x}, {}, {check});
  EXPECT_EQ(value_of(y, {{"x", Tensor::scalar(2)}}, "default"), Tensor::scalar(2));
  EXPECT_THAT(error_of([&] { value_of(y, {{"x", Tensor::scalar(-2)}}, "default"); }),
              HasSubstr("assertion failed: x is int32[] {-2}"));
}

}  // namespace
}  // namespace headrace
