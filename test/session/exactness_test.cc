#include <set>

#include <fmt/ranges.h>

#include "core/dispatch.h"
#include "ops/cpu/fusion/code_cache.h"
#include "test/support/helpers.h"
#include "test/support/random_graphs.h"

// On random graphs, exact passes give the bits of `none`. The manager verifies the module after
// each pass, and a verifier's error fails these tests too.
namespace headrace {
namespace {

using Pipelines = std::vector<std::string>;

// Taken before any test can register a pass that is wrong on purpose.
const Pipelines kExactPasses = [] {
  Pipelines names = pass_registry().names();
  std::erase_if(names,
                [](const std::string& name) { return !pass_registry().find(name).is_exact; });
  return names;
}();

Pipelines fusions_in_every_order() {
  Pipelines fusions = {"elementwise_fusion", "epilogue_fusion", "reduction_fusion"};
  Pipelines orders;
  do {
    orders.push_back(fmt::format("{}", fmt::join(fusions, ",")));
  } while (std::ranges::next_permutation(fusions).found);
  return orders;
}

/// The reference has one thread, since results may not depend on their number either.
workbench::Behavior unoptimized(const GraphCase& graph) {
  return behavior_of(graph, {"none", 1, 1});
}

testing::AssertionResult are_exact(const Pipelines& pipelines, int count) {
  return holds_for_random_graphs(count, [&](const GraphCase& graph) -> std::string {
    const workbench::Behavior wanted = unoptimized(graph);
    for (const std::string& passes : pipelines) {
      const std::string difference = difference_between(wanted, behavior_of(graph, {passes, 2, 2}));
      if (!difference.empty()) return fmt::format("with {}, {}", passes, difference);
    }
    return "";
  });
}

bool has_op_of_ours(const Module& module) {
  return std::ranges::any_of(module.graph.nodes(),
                             [](const Node* node) { return node->op.starts_with('_'); });
}

std::string fault_in_round_trips(const GraphCase& graph) {
  const workbench::Behavior wanted = unoptimized(graph);
  Module optimized(op_registry());
  try {
    optimized = optimize(*graph.module, graph.signature());
  } catch (const Error& error) {
    // Folding may reveal that every run fails.
    return wanted.fails() && error.code() != ErrorCode::kInternal ? "" : error.what();
  }
  verify(optimized);
  for (const GraphFormat format : {GraphFormat::kHr, GraphFormat::kGraphDef}) {
    const bool is_text = format == GraphFormat::kHr;
    const std::string bytes = serialize_module(optimized, format);
    const Module loaded = parse_module(bytes, format);
    if (is_text && serialize_module(loaded, format) != bytes) return "the text changed:\n" + bytes;
    if (!is_text && has_op_of_ours(loaded)) return "the GraphDef has an op that TensorFlow lacks";
    // No exact pass adds _MulAdd, which rounds twice in a GraphDef, but the source may have one.
    if (!is_text && has_op_of_ours(*graph.module)) continue;
    const std::string difference =
        difference_between(wanted, behavior_of(graph, {"none", 2, 2}, &loaded));
    if (!difference.empty())
      return fmt::format("through {}, {}", is_text ? ".hr" : "a GraphDef", difference);
  }
  return "";
}

/// Runs fused regions on the tile path, or as compiled code.
class Exactness : public testing::TestWithParam<cpu::CompilePolicy> {
 protected:
  void SetUp() override {
    if (compiles() && !cpu::can_compile()) GTEST_SKIP() << "this build has no LLVM";
    cpu::set_compile_policy(GetParam());
  }
  void TearDown() override {
    cpu::set_compile_policy(cpu::CompilePolicy::kWhenItPays);
    if (!IsSkipped()) {
      EXPECT_EQ(cpu::compiled_loop_count() > loops_before_, compiles());
    }
  }

  static bool compiles() { return GetParam() == cpu::CompilePolicy::kAlways; }
  /// Compiling a graph's regions takes about four times as long as all the rest.
  static int graphs(int on_tiles) { return compiles() ? on_tiles / 3 : on_tiles; }

 private:
  int loops_before_ = cpu::compiled_loop_count();
};

TEST_P(Exactness, OfEachPassAlone) { EXPECT_TRUE(are_exact(kExactPasses, graphs(120))); }
TEST_P(Exactness, OfTheFusionsInEveryOrder) {
  EXPECT_TRUE(are_exact(fusions_in_every_order(), graphs(120)));
}
TEST_P(Exactness, OfTheDefaultPipeline) { EXPECT_TRUE(are_exact({"default"}, graphs(400))); }
TEST_P(Exactness, OfSavedModules) {
  EXPECT_TRUE(holds_for_random_graphs(graphs(150), fault_in_round_trips));
}

INSTANTIATE_TEST_SUITE_P(Passes, Exactness,
                         testing::Values(cpu::CompilePolicy::kNever, cpu::CompilePolicy::kAlways),
                         [](const auto& path) { return path.index == 0 ? "Tiles" : "Compiled"; });

/// The tests above mean little unless the graphs run, and hold what the passes look for.
TEST(RandomGraphs, AreVariedAndMostlyValid) {
  std::set<std::string> ops;
  std::set<DType> dtypes;
  std::map<std::string, int> counts;
  ASSERT_TRUE(holds_for_random_graphs(400, [&](const GraphCase& graph) {
    ++counts["graphs"];
    const workbench::Behavior behavior = unoptimized(graph);
    counts["failures"] += behavior.fails() ? 1 : 0;
    if (behavior.fails()) return "";
    counts["with variables"] += graph.inits.empty() ? 0 : 1;
    counts["later failures"] += behavior.steps.back().error ? 1 : 0;
    for (const Node* node : graph.module->graph.nodes()) ops.insert(node->op);
    for (const auto& [name, value] : behavior.steps[0].values) {
      dtypes.insert(value.dtype());
      ++counts["results"];
      counts["empty"] += value.size() == 0 ? 1 : 0;
      counts["large"] += value.size() > 50'000 ? 1 : 0;
      if (value.size() == 0 || !contains(kFloats | kHalves, value.dtype())) continue;
      ++counts["floats"];
      counts["NaNs"] += std::isnan(cast(value, DType::kFloat64).values<double>()[0]) ? 1 : 0;
    }
    const Session session(*graph.module);
    for (const auto& pass : session.prepare(graph.signature()).pass_report().passes)
      counts[pass.name] += pass.rewrites > 0 ? 1 : 0;
    return "";
  }));
  SCOPED_TRACE(testing::PrintToString(counts));
  for (const std::string& op : op_registry().names()) {
    EXPECT_TRUE(ops.contains(op) || (op_registry().find(op).traits & kElementwise) == 0) << op;
  }
  EXPECT_THAT(ops, testing::IsSupersetOf({"AddN", "BiasAdd", "Select", "Sum", "Mean", "Max", "Min",
                                          "Softmax", "Split", "Slice", "StridedSlice", "Reshape",
                                          "Transpose", "Shape", "MatMul", "Conv2D", "AssignAdd",
                                          "AssignAddVariableOp"}));
  EXPECT_EQ(dtypes.size(), 16);
  for (const char* kind : {"failures", "later failures", "with variables", "empty", "large", "NaNs",
                           "cse", "elementwise_fusion", "reduction_fusion", "epilogue_fusion"}) {
    EXPECT_GT(counts[kind], counts["graphs"] / 100) << kind;
  }
  EXPECT_LT(counts["failures"], counts["graphs"] / 10);
  EXPECT_LT(counts["later failures"], counts["graphs"] / 4);
  EXPECT_LT(counts["NaNs"], counts["floats"] / 6);
  EXPECT_LT(counts["empty"], counts["results"] / 6);
}

TEST(RandomGraphs, CatchAWrongPassAndShrinkToTheCause) {
  // Wrong only in the sign of a zero.
  const auto subtract_in_reverse = [](Rewriter& rewriter, const PassContext& /*context*/) {
    rewriter.for_each_node([&](const Node& node) {
      if (node.op != "Sub" || !contains(kFloats, node.outputs[0].dtype)) return;
      const Value reversed = rewriter.add("Sub", {node.inputs[1], node.inputs[0]});
      rewriter.replace(node, rewriter.add("Neg", {reversed}));
    });
  };
  pass_registry().replace({"subtract_in_reverse", "", subtract_in_reverse, {}, false});
  const testing::AssertionResult result = are_exact({"subtract_in_reverse"}, 500);
  ASSERT_FALSE(result);
  const std::string message = result.message();
  EXPECT_THAT(message, AllOf(HasSubstr("headrace 1"), HasSubstr("= Sub(")));
  EXPECT_LT(std::ranges::count(message, '\n'), 25) << message;
}

}  // namespace
}  // namespace headrace
