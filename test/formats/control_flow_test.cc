#include <fstream>

#include <fmt/format.h>

#include "test/formats/recorded_runs.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

TEST(ControlFlowImport, MatchesTensorFlowAlsoAfterExport) {
  const std::filesystem::path folder = source_path("test/data/control_flow");
  const RecordedRuns cases = RecordedRuns::parse(std::ifstream(folder / "runs.json"));
  ASSERT_FALSE(cases.empty());
  for (const auto& entry : cases.items()) {
    SCOPED_TRACE(entry.key());
    const Module module = load_module(folder / (entry.key() + ".pb"));
    for (const char* passes : {"none", "default"}) expect_runs(module, entry.value(), passes);
    for (const GraphFormat format : {GraphFormat::kGraphDef, GraphFormat::kHr}) {
      expect_runs(parse_module(serialize_module(module, format), format), entry.value(), "none");
    }
  }
}

/// A text NodeDef without type attributes, as old graphs have them.
std::string flow_node(const std::string& name, const std::string& op,
                      const std::vector<std::string>& inputs, const std::string& attrs = "") {
  std::string text = fmt::format("node {{ name: '{}' op: '{}' {}", name, op, attrs);
  for (const std::string& input : inputs) text += fmt::format(" input: '{}'", input);
  return text + " }\n";
}

std::string flow_enter(const std::string& name, const std::string& input,
                       const std::string& frame = "loop") {
  return flow_node(name, "Enter", {input},
                   fmt::format("attr {{ key: 'frame_name' value {{ s: '{}' }} }}", frame));
}

/// Adds the placeholders `p`, a bool, and `x` and `n`, both int32.
Module flow_module(const std::string& nodes) {
  const auto placeholder = [](const std::string& name, const std::string& dtype) {
    return flow_node(name, "Placeholder", {},
                     fmt::format("attr {{ key: 'dtype' value {{ type: {} }} }}", dtype));
  };
  return parse_module(placeholder("p", "DT_BOOL") + placeholder("x", "DT_INT32") +
                          placeholder("n", "DT_INT32") + nodes,
                      GraphFormat::kGraphDefText);
}

int flow_result(const Module& module, const std::string& fetch, bool p = true) {
  const std::map<std::string, Tensor> feeds = {
      {"p", Tensor::scalar(p)}, {"x", Tensor::scalar(3)}, {"n", Tensor::scalar(20)}};
  return Session(module).run({fetch}, feeds)[0].item<int>();
}

/// A loop variable that starts as `x`, goes on as `next` and ends as NAME_exit.
std::string flow_variable(const std::string& name, const std::string& next) {
  return flow_enter(name + "_enter", "x") +
         flow_node(name, "Merge", {name + "_enter", name + "_next"}) +
         flow_node(name + "_switch", "Switch", {name, "cond"}) +
         flow_node(name + "_next", "NextIteration", {next}) +
         flow_node(name + "_exit", "Exit", {name + "_switch"});
}

/// Doubles `a` while it is less than `n`.
std::string doubling_loop() {
  return flow_variable("a", "twice") + flow_enter("limit", "n") +
         flow_node("less", "Less", {"a", "limit"}) + flow_node("cond", "LoopCond", {"less"}) +
         flow_node("twice", "Add", {"a_switch:1", "a_switch:1"});
}

TEST(ControlFlowImport, AMissingOpFailsOnlyTheMergeThatNeedsIt) {
  const Module module = flow_module(
      flow_node("s", "Switch", {"x", "p"}) + flow_node("negated", "Neg", {"s:1"}) +
      flow_node("odd", "Mystery", {"negated"}) + flow_node("good", "Merge", {"s", "negated"}) +
      flow_node("bad", "Merge", {"s", "odd"}));
  EXPECT_EQ(flow_result(module, "good"), -3);
  EXPECT_EQ(flow_result(module, "good", false), 3);
  EXPECT_THAT(error_of([&] { flow_result(module, "bad"); }), HasSubstr("'Mystery'"));
}

TEST(ControlFlowImport, AMissingOpFailsOnlyTheLoopVariableThatNeedsIt) {
  const Module module = flow_module(doubling_loop() + flow_variable("b", "odd") +
                                    flow_node("odd", "Mystery", {"b_switch:1", "twice"}));
  EXPECT_EQ(flow_result(module, "a_exit"), 24);
  EXPECT_THAT(error_of([&] { flow_result(module, "b_exit"); }), HasSubstr("'Mystery'"));
}

TEST(ControlFlowImport, WhatCannotBeStructuredFailsOnlyARunThatNeedsIt) {
  const Module module = flow_module(
      flow_node("s", "Switch", {"x", "p"}) + flow_node("unmerged", "Neg", {"s:1"}) +
      flow_node("never", "Add", {"s", "s:1"}) + flow_node("race", "Merge", {"s:1", "n"}) +
      flow_node("lone", "Switch", {"n", "p"}) + doubling_loop() +
      flow_node("early", "Exit", {"twice"}));
  const auto error = [&](const std::string& fetch) {
    return error_of([&] { flow_result(module, fetch, false); });
  };
  EXPECT_EQ(flow_result(module, "unmerged"), -3);
  EXPECT_EQ(flow_result(module, "a_exit"), 24);
  EXPECT_THAT(error("unmerged"), HasSubstr("'unmerged' has no value, as it is in a branch"));
  EXPECT_THAT(error("never"), HasSubstr("'never' has no value"));
  EXPECT_THAT(error("race"), HasSubstr("not the branches of a conditional"));
  EXPECT_THAT(error("lone:1"), HasSubstr("no Merge joins its outputs"));
  EXPECT_THAT(error("early"), HasSubstr("does not follow the false output"));
}

TEST(ControlFlowImport, MalformedGraphsAreRefused) {
  const auto error = [](const std::string& nodes) { return error_of([&] { flow_module(nodes); }); };
  EXPECT_THAT(error(flow_node("e", "Exit", {"x"})), HasSubstr("'e' (Exit): it is in no loop"));
  EXPECT_THAT(error(flow_node("e", "Enter", {"x"})), HasSubstr("'frame_name' is missing"));
  EXPECT_THAT(error(flow_node("s", "Switch", {"x"})), HasSubstr("takes 2 inputs, but has 1"));
  EXPECT_THAT(error(flow_node("s", "Switch", {"x", "n"})), HasSubstr("its predicate is int32"));
  EXPECT_THAT(error(flow_node("s", "Switch", {"x", "p"}) + flow_node("y", "Neg", {"s:2"})),
              HasSubstr("has no output 2"));
  EXPECT_THAT(error(flow_node("m", "Merge", {"x", "y"}) + flow_node("y", "Neg", {"m"})),
              HasSubstr("cycle"));
  EXPECT_THAT(error(doubling_loop() + flow_enter("other", "x", "elsewhere") +
                    flow_node("sum", "Add", {"a", "other"})),
              HasSubstr("its inputs are from different frames"));
  EXPECT_THAT(error(doubling_loop() + flow_node("y", "Neg", {"a_next"})),
              HasSubstr("only a Merge can follow"));
  EXPECT_THAT(error(doubling_loop() + flow_node("m", "Merge", {"twice", "a_next"})),
              HasSubstr("takes one Enter and one NextIteration"));
  EXPECT_THAT(error(doubling_loop() + flow_variable("b", "less")),
              HasSubstr("starts as int32, but goes on as bool"));
}

TEST(ControlFlowImport, RefusesToGrowToTheSquareOfTheGraph) {
  // Each end needs an If for each level that it is in.
  constexpr int kCount = 200;
  std::string nodes = flow_node("s0", "Switch", {"x", "p"});
  for (int i = 1; i < kCount; ++i) {
    nodes += flow_node(fmt::format("p{}", i), "LogicalNot", {"p"}) +
             flow_node(fmt::format("s{}", i), "Switch",
                       {fmt::format("s{}:1", i - 1), fmt::format("p{}", i)});
  }
  for (int i = 0; i < 2 * kCount; ++i)
    nodes += flow_node(fmt::format("end{}", i), "Neg", {fmt::format("s{}", kCount - 1)});
  EXPECT_THAT(error_of([&] { flow_module(nodes); }, ErrorCode::kResourceExhausted),
              HasSubstr("too large as If and While"));
}

TEST(ControlFlowImport, ALongBranchNeedsNoDeepStack) {
  constexpr int kLength = 50'001;
  std::string nodes = flow_node("s", "Switch", {"x", "p"});
  std::string last = "s:1";
  for (int i = 0; i < kLength; ++i) {
    const std::string name = fmt::format("neg{}", i);
    nodes += flow_node(name, "Neg", {std::exchange(last, name)});
  }
  const Module module = flow_module(nodes + flow_node("y", "Merge", {"s", last}));
  const std::map<std::string, Tensor> feeds = {{"p", Tensor::scalar(true)},
                                               {"x", Tensor::scalar(3)}};
  EXPECT_EQ(Session(module, {.passes = "none"}).run({"y"}, feeds)[0].item<int>(), -3);
}

}  // namespace
}  // namespace headrace
