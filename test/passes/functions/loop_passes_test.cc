#include <headrace/builder.h>

#include "test/passes/rewrites.h"

namespace headrace {
namespace {

class LoopPasses : public testing::Test {
 protected:
  using Exprs = std::vector<Expr>;

  /// `total = step(total, invariant)`, as many times as "count" says.
  Expr loop(Expr invariant, const std::function<Expr(Expr, Expr)>& step) {
    const std::vector<Type> types = {{DType::kInt32}, {DType::kInt32}, {DType::kInt32}};
    const auto condition =
        builder.function("cond", types, [](Builder&, const Exprs& x) { return Exprs{x[0] > 0}; });
    const auto body = builder.function("body", types, [&](Builder&, const Exprs& x) {
      return Exprs{x[0] - 1, step(x[1], x[2]), x[2]};
    });
    return builder.op("While", {count, builder.constant(0), invariant},
                      {{"cond", condition.function}, {"body", body.function}})[1];
  }

  Tensor result(const Expr& y, int iterations, int x, const char* passes) {
    return Session(module, {passes})
        .run({y.name()}, {{"count", Tensor::scalar(iterations)}, {"x", Tensor::scalar(x)}})[0];
  }

  /// The ops of the one loop's body after `default`, without fusion.
  std::string body_ops(const Expr& y) {
    const Module made = optimize(module, {.fetches = {y.name()}}, "default,-elementwise_fusion");
    std::string ops;
    for (const Node* node : made.graph.nodes()) {
      if (node->op != "While") continue;
      for (const Node* inner : made.function(node->attr<FunctionRef>("body").name).body.nodes())
        ops += inner->op + " ";
    }
    return ops;
  }

  Module module{op_registry()};
  Builder builder{module};
  Expr count = builder.placeholder("count", DType::kInt32, {});
  Expr x = builder.placeholder("x", DType::kInt32, {});
};

TEST_F(LoopPasses, InvariantWorkLeavesTheBody) {
  const Expr y = loop(x, [](Expr total, Expr given) { return total + given * given; });
  EXPECT_THAT(body_ops(y),
              AllOf(HasSubstr("AddV2"), Not(HasSubstr("Mul")), Not(HasSubstr("Square"))));
  for (const char* passes : {"none", "default"})
    EXPECT_EQ(result(y, 4, 3, passes), Tensor::scalar(36));
}

TEST_F(LoopPasses, WorkThatMayFailStaysForALoopThatNeverRuns) {
  const Expr y = loop(x, [](Expr total, Expr given) { return total + 12 / given; });
  EXPECT_THAT(body_ops(y), HasSubstr("Div"));
  EXPECT_EQ(result(y, 0, 0, "default"), Tensor::scalar(0));
  EXPECT_THAT(error_of([&] { result(y, 1, 0, "default"); }), HasSubstr("division by zero"));
}

TEST_F(LoopPasses, ConstantsAreFoldedInsideTheBody) {
  const Expr y =
      loop(builder.constant(4), [](Expr total, Expr given) { return total + 12 / given; });
  EXPECT_THAT(body_ops(y), Not(HasSubstr("Div")));
  EXPECT_EQ(result(y, 5, 0, "default"), Tensor::scalar(15));
}

TEST_F(LoopPasses, AnIterationAllocatesNothing) {
  const Expr y = loop(x, [](Expr total, Expr given) { return total * 3 + given; });
  const Callable step = Session(module).prepare({{"count", "x"}, {y.name()}});
  const std::vector feeds = {Tensor::scalar(1000), Tensor::scalar(1)};
  std::vector<Tensor> results;
  step.run(feeds, results);
  EXPECT_EQ(count_allocations([&] { step.run(feeds, results); }), 0);
}

TEST_F(LoopPasses, AnEndlessLoopCanBeCancelled) {
  const auto always = builder.function(
      "always", {}, [](Builder& body, const Exprs&) { return Exprs{body.constant(true)}; });
  const auto nothing =
      builder.function("nothing", {}, [](Builder&, const Exprs&) { return Exprs{}; });
  const Expr endless =
      builder.op("While", {}, {{"cond", always.function}, {"body", nothing.function}});
  error_of([&] { Session(module).run({}, {}, {endless.node().name}, {[] { return true; }}); },
           ErrorCode::kCancelled);
}

TEST(RecordedControlFlow, MatchesTensorFlow) {
  for (const char* passes : {"none", "default"}) expect_recorded_results("loops.pb", passes);
}

TEST(BranchFolding, LeavesNoBranchWhoseChoiceIsConstant) {
  const Module module = load_module(source_path("test/data/loops.pb"));
  EXPECT_THAT(text_of(optimize(module, {.fetches = {"got_7"}}, "none")), HasSubstr("Case("));
  EXPECT_THAT(text_of(optimize(module, {.fetches = {"got_7"}})), Not(HasSubstr("Case(")));
}

TEST(PaddingFolding, KeepsEveryBit) {
  for (const char* op : {"Conv2D", "DepthwiseConv2dNative"}) {
    const std::string text = graph_of(
        "x: float32<2,5,6,3>; w: float32<3,3,3,2>; p = int32<4,2>[0,0,1,2,0,1,0,0]; "
        "padded = Pad(x, p); y = " +
        std::string(op) + "(padded, w) strides=[1,2,1,1] padding=\"VALID\"");
    EXPECT_THAT(after("padding_folding", text), Not(HasSubstr("Pad(")));
    NamedTensors feeds = feeds_for(text);
    feeds["w"].mutable_values<float>()[0] = std::numeric_limits<float>::infinity();
    EXPECT_TRUE(is_exactly(y_after("padding_folding", text, feeds), y_after("none", text, feeds)));
  }
}

}  // namespace
}  // namespace headrace
