#include <headrace/datasets.h>

#include "test/support/helpers.h"

namespace headrace {
namespace {

class FilterFusion : public testing::Test {
 protected:
  /// How many functions the fused filter calls.
  std::size_t fused_calls(const DatasetExpr& dataset) {
    const Module fused =
        optimize(module, {.fetches = {dataset.handle().name()}}, "default,-vectorize");
    return fused.graph.node(dataset.handle().name()).attr<Attr::List>("predicates").size();
  }

  void expect_elements(const DatasetExpr& dataset, const std::vector<std::int64_t>& wanted,
                       const std::map<std::string, Tensor>& feeds = {}) {
    for (const char* passes : {"none", "default", "default,-vectorize"}) {
      DatasetIterator iterator(
          Session(module, {.passes = passes}).run({dataset.handle().name()}, feeds)[0]);
      std::vector<std::int64_t> got;
      for (std::vector<Tensor> element; iterator.next(element);)
        got.push_back(element[0].item<std::int64_t>());
      EXPECT_EQ(got, wanted) << passes;
    }
  }

  Module module{op_registry()};
  Builder builder{module};
  DatasetExpr range = DatasetExpr::range(builder, 8);
};

TEST_F(FilterFusion, MergesHarmlessPredicatesWithTheirCaptures) {
  const Expr low = builder.placeholder("low", DType::kInt64, {});
  const Expr high = builder.placeholder("high", DType::kInt64, {});
  const DatasetExpr dataset = range.filter([&](Expr x) { return x > low; })
                                  .filter([](Expr x) { return x % 2 == 0; })
                                  .filter([&](Expr x) { return x < high + low; });
  EXPECT_EQ(fused_calls(dataset), 1);
  expect_elements(dataset, {2, 4}, {{"low", tensor("int64<>[1]")}, {"high", tensor("int64<>[5]")}});
}

TEST_F(FilterFusion, AGuardStillProtectsTheNextPredicate) {
  const DatasetExpr dataset = range.filter([](Expr x) { return x > 0; })
                                  .filter([](Expr x) { return 6 / x > 2; })
                                  .filter([](Expr x) { return x < 7; });
  EXPECT_EQ(fused_calls(dataset), 2);
  expect_elements(dataset, {1, 2});
}

TEST_F(FilterFusion, AStatefulPredicateRunsJustAsOften) {
  const Expr calls = builder.op("VarHandleOp", {}, {{"dtype", DType::kInt32}});
  const Expr init = builder.op("AssignVariableOp", {calls, builder.constant(0)});
  const Expr read = builder.op("ReadVariableOp", {calls}, {{"dtype", DType::kInt32}});
  const DatasetExpr dataset =
      range.filter([](Expr x) { return x > 2; })
          .filter([&](Expr x) {
            x.builder().op("AssignAddVariableOp", {calls, x.builder().constant(1)});
            return x > 5;
          })
          .filter([](Expr x) { return x > 6; });
  const Session session(module);
  session.run({}, {}, {init.name()});
  DatasetIterator iterator(session.run({dataset.handle().name()})[0]);
  for (std::vector<Tensor> element; iterator.next(element);)
    EXPECT_EQ(element[0], tensor("int64<>[7]"));
  EXPECT_EQ(session.run({read.name()})[0], Tensor::scalar(5));
}

TEST_F(FilterFusion, BothConsumersOfAFilterSeeTheirOwnElements) {
  const DatasetExpr odd = range.filter([](Expr x) { return x % 2 == 1; });
  const Expr small = odd.filter([](Expr x) { return x < 4; }).batch(9).make_iterator().next[0];
  const Expr all = odd.batch(9).make_iterator().next[0];
  const Session session(module);
  Signature init;
  for (const Node* node : module.graph.nodes()) {
    if (node->op == "MakeIterator") init.targets.push_back(node->name);
  }
  session.prepare(init)();
  EXPECT_THAT(session.run({small.name(), all.name()}),
              ElementsAre(tensor("int64<2>[1,3]"), tensor("int64<4>[1,3,5,7]")));
}

TEST(DatasetOptions, ApplyOnTopOfPresetsOnly) {
  const auto fuses = [](const Module& module, const std::string& passes) {
    return text_of(optimize(module, {}, passes + ",-vectorize")).find("_FusedFilterDataset") !=
           std::string::npos;
  };
  Module module(op_registry());
  Builder builder(module);
  const auto positive = [](Expr x) { return x > 0; };
  const Expr none = builder.constant(tensor("string<0>[]"));
  builder.op("OptimizeDatasetV2",
             {DatasetExpr::range(builder, 3).filter(positive).filter(positive).handle(), none,
              builder.constant(tensor("string<1>[\"filter_fusion\"]")), none});
  EXPECT_FALSE(fuses(module, "default"));
  EXPECT_TRUE(fuses(module, "filter_fusion"));
  DatasetExpr::range(builder, 4).filter(positive).filter(positive);
  EXPECT_TRUE(fuses(module, "default")) << "another pipeline is not affected";

  const auto with_options = [](const char* file) {
    Module loaded = load_module(source_path(file));
    const Value last = loaded.graph.node("dataset").inputs[0];
    loaded.graph.add({"FilterDataset", {last}, last.node->attrs, "another_filter"});
    return optimize(loaded, {.fetches = {"another_filter"}}, "none");
  };
  EXPECT_FALSE(fuses(with_options("test/data/fusion_off.pb"), "fast"));
  EXPECT_TRUE(fuses(with_options("test/data/fusion_on.pb"), "fast"));
  EXPECT_FALSE(fuses(with_options("test/data/fusion_on.pb"), "default,-filter_fusion"));
}

}  // namespace
}  // namespace headrace
