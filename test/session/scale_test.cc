#include "bench/large_graphs.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

using bench::LargeGraph;

testing::AssertionResult computes_its_total(const LargeGraph& graph) {
  const Session session(parse_module(graph.text, GraphFormat::kHr));
  return testing::AssertionResult(
      graph.is_right(session.run(graph.fetches, {{"x", LargeGraph::feed()}})));
}

// Each is far too deep or too wide for recursion, or for a quadratic step.
TEST(Scale, Deep) { EXPECT_TRUE(computes_its_total(LargeGraph::deep(100'000))); }
TEST(Scale, Wide) { EXPECT_TRUE(computes_its_total(LargeGraph::wide(100'000))); }
TEST(Scale, OneConstantEverywhere) { EXPECT_TRUE(computes_its_total(LargeGraph::shared(100'000))); }
TEST(Scale, ManyFetches) { EXPECT_TRUE(computes_its_total(LargeGraph::fetched(20'000))); }
TEST(Scale, ManyControlEdges) { EXPECT_TRUE(computes_its_total(LargeGraph::waiting(30'000))); }
TEST(Scale, ManyFunctions) { EXPECT_TRUE(computes_its_total(LargeGraph::calls(20'000))); }
TEST(Scale, ManyCaptures) { EXPECT_TRUE(computes_its_total(LargeGraph::captured(60'000))); }

TEST(Scale, ManyVariables) { EXPECT_TRUE(computes_its_total(LargeGraph::variables(30'000))); }

TEST(Scale, TheShapeAtTheEndOfAChainIsTracedWithoutRecursion) {
  std::string text = "n0 = Placeholder() dtype=float32\n";
  for (int i = 0; i < 50'000; ++i) text += fmt::format("n{} = Sin(n{})\n", i + 1, i);
  const Module optimized = optimize(parse(text + "y = Shape(n50000)"), {{}, {"y"}}, "simplify");
  EXPECT_EQ(optimized.graph.node("y").inputs[0].name(), "n0");
}

}  // namespace
}  // namespace headrace
