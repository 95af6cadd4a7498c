#include <headrace/datasets.h>

#include "test/passes/rewrites.h"

namespace headrace {
namespace {

class StagePasses : public testing::Test {
 protected:
  using Exprs = DatasetExpr::Exprs;

  /// The ops from the source to this stage, without "Dataset".
  std::string stages_after(const char* passes, const DatasetExpr& dataset) {
    const Module optimized = optimize(module, {.fetches = {dataset.handle().name()}}, passes);
    std::string ops;
    for (const Node* node : optimized.graph.nodes()) {
      if (const std::size_t end = node->op.find("Dataset"); end != std::string::npos)
        ops += (ops.empty() ? "" : " ") + node->op.substr(0, end);
    }
    return ops;
  }

  /// Each element's first component, or "!" for an error.
  std::string yielded(const char* passes, const DatasetExpr& dataset,
                      const NamedTensors& feeds = {}) {
    DatasetIterator iterator(Session(module, {passes}).run({dataset.handle().name()}, feeds)[0]);
    std::string text;
    for (std::vector<Tensor> element;;) {
      try {
        if (!iterator.next(element)) return text;
        const std::string shown = to_string(element[0]);
        text += shown.substr(shown.find('{'));
      } catch (const Error&) {
        text += "!";
      }
    }
  }

  std::string why(const char* pass, const DatasetExpr& dataset) {
    return reasons(pass, text_of(module), {dataset.handle().name()});
  }

  static Expr doubled(Expr x) { return x * 2; }

  Module module{op_registry()};
  Builder builder{module};
  DatasetExpr range = DatasetExpr::range(builder, 4);
};

TEST_F(StagePasses, FusedMapsKeepTheErrorOfAComponentThatIsDropped) {
  const DatasetExpr dataset = range.map([](const Exprs& x) { return Exprs{x[0], 6 / x[0]}; })
                                  .map([](const Exprs& x) { return Exprs{x[0] + 1}; })
                                  .map(doubled);
  EXPECT_EQ(stages_after("map_fusion", dataset), "Range Map");
  for (const char* passes : {"none", "map_fusion", "default"})
    EXPECT_EQ(yielded(passes, dataset), "!{4}{6}{8}") << passes;
}

TEST_F(StagePasses, AFusedMapKeepsItsThreads) {
  EXPECT_EQ(stages_after("map_fusion", range.map(doubled, 2).map(doubled)), "Range ParallelMap");
  EXPECT_THAT(why("map_batch_fusion", range.map(doubled, 2).batch(2)), HasSubstr("its threads"));
}

TEST_F(StagePasses, SharedAndStatefulMapsStayApart) {
  const DatasetExpr shared = range.map(doubled);
  EXPECT_THAT(why("map_fusion", shared.map(doubled).concatenate(shared)),
              HasSubstr("other consumers"));
  const Expr variable = builder.op("VarHandleOp", {}, {{"dtype", DType::kInt64}});
  const DatasetExpr reading = range.map([&](Expr x) {
    return x + x.builder().op("ReadVariableOp", {variable}, {{"dtype", DType::kInt64}});
  });
  EXPECT_THAT(why("map_fusion", reading.map(doubled)), HasSubstr("is stateful"));
}

TEST_F(StagePasses, AMapJoinsItsFilter) {
  const DatasetExpr dataset =
      range.map([](Expr x) { return 6 / x; }).filter([](Expr x) { return x != 3; });
  EXPECT_EQ(stages_after("map_filter_fusion", dataset), "Range _MapFilter");
  EXPECT_EQ(yielded("map_filter_fusion", dataset), "!{6}{2}");
}

TEST_F(StagePasses, AFusedBatchResumesAfterAnErrorAsAPlainOneDoes) {
  const DatasetExpr dataset =
      DatasetExpr::range(builder, 6).map([](Expr x) { return 12 / (x - 1); }).batch(3);
  EXPECT_EQ(stages_after("map_batch_fusion", dataset), "Range _MapBatch");
  for (const char* passes : {"none", "map_batch_fusion", "default"})
    EXPECT_EQ(yielded(passes, dataset), "!{12, 6, 4}{3}") << passes;
}

TEST_F(StagePasses, IdleStagesGo) {
  const DatasetExpr idle = range.take(-1)
                               .skip(0)
                               .repeat(1)
                               .shard(1, 0)
                               .prefetch(0)
                               .map([](Expr x) { return x; })
                               .filter([](Expr x) { return x.builder().constant(true); });
  EXPECT_EQ(stages_after("noop_elimination", idle.batch(2)), "Range Batch");
  const DatasetExpr swapped =
      range.enumerate().map([](const Exprs& x) { return Exprs{x[1], x[0]}; });
  EXPECT_THAT(stages_after("noop_elimination", swapped.take(0).repeat(2).skip(-1)),
              HasSubstr("Map Take Repeat Skip"));
}

TEST_F(StagePasses, InvariantWorkLeavesTheFunctionUnlessItMayFail) {
  const Expr scale = builder.placeholder("scale", DType::kInt64, {});
  const auto scaled = [&](Expr x) { return x * x.builder().op("Square", {scale}); };
  const DatasetExpr dataset = range.map(scaled);
  const Module hoisted =
      optimize(module, {.fetches = {dataset.handle().name()}}, "invariant_hoisting,dead_code");
  EXPECT_EQ(hoisted.graph.node(dataset.handle().name()).inputs.back().node->op, "Square");
  EXPECT_THAT(text_of(hoisted), Not(testing::ContainsRegex("Square\\(arg")));
  EXPECT_EQ(yielded("default", dataset, {{"scale", tensor("int64<>[3]")}}), "{0}{9}{18}{27}");

  const DatasetExpr empty =
      range.take(0).map([&](Expr x) { return x + x.builder().op("Div", {scale, scale}); });
  EXPECT_THAT(why("invariant_hoisting", empty), HasSubstr("is invariant, but may fail"));
  EXPECT_EQ(yielded("default", empty, {{"scale", tensor("int64<>[0]")}}), "");
}

}  // namespace
}  // namespace headrace
