#include "passes/manager.h"

#include "test/support/helpers.h"

namespace headrace {
namespace {

class ManagerTest : public testing::Test {
 protected:
  void add(const std::string& name, const std::function<void(Rewriter&, const Node&)>& on_neg) {
    registry.add({name, "", [on_neg](Rewriter& rewriter, const PassContext& /*context*/) {
                    rewriter.for_each_node([&](const Node& node) {
                      if (node.op == "Neg") on_neg(rewriter, node);
                    });
                  }});
  }
  PassReport run(const std::string& passes) {
    return run_passes(Pipeline::parse(passes, registry), registry, module, {});
  }

  PassRegistry registry;
  Module module =
      parse("x = Placeholder() dtype=float32\na = Neg(x)\nb = Abs(a)\ny = _Retval(b) index=0");
};

TEST_F(ManagerTest, CapsAFixedPointThatNeverComes) {
  add("again", [](Rewriter& rewriter, const Node& node) {
    rewriter.replace(node, rewriter.add("Neg", node.inputs));
  });
  const PassReport report = run("again,repeat(again)");
  EXPECT_FALSE(report.converged);
  EXPECT_EQ(report.passes[0].runs, 17);
  EXPECT_EQ(report.passes[0].rewrites, 17);
  EXPECT_GT(report.passes[0].seconds, 0);
}

TEST_F(ManagerTest, NamesAPassThatThrowsOrBreaksTheGraph) {
  add("thrower",
      [](Rewriter& /*rewriter*/, const Node& /*node*/) { throw std::runtime_error("oops"); });
  add("looper", [](Rewriter& rewriter, const Node& node) {
    rewriter.replace(node, rewriter.graph().value("b"));
  });
  EXPECT_EQ(error_of([&] { run("thrower"); }), "pass 'thrower': node 'a' (Neg): oops");
  EXPECT_THAT(error_of([&] { run("looper"); }),
              AllOf(HasSubstr("pass 'looper'"), HasSubstr("cycle")));
}

std::vector<std::string> passes_run_by(const std::string& text) {
  PassReport report;
  optimize(parse("a = NoOp()"), {}, text, &report);
  std::vector<std::string> names;
  for (const PassReport::Entry& entry : report.passes) names.push_back(entry.name);
  return names;
}

TEST(PipelineString, AddsAndRemovesPasses) {
  EXPECT_THAT(passes_run_by("none"), ElementsAre());
  EXPECT_THAT(passes_run_by("cse, dead_code"), ElementsAre("cse", "dead_code"));
  std::vector<std::string> wanted = passes_run_by("default");
  EXPECT_EQ(std::erase(wanted, "cse"), 1);
  EXPECT_EQ(passes_run_by("default,-cse"), wanted);
  EXPECT_THAT(passes_run_by("repeat(cse,inline,dead_code),-cse,-dead_code,cse"),
              ElementsAre("inline", "cse"));
}

TEST(PipelineString, RunsTheLastStageAtTheEndAndOnceEach) {
  EXPECT_THAT(passes_run_by("last(cse),repeat(inline,last(dead_code)),constant_folding"),
              ElementsAre("inline", "constant_folding", "cse", "dead_code"));
  EXPECT_THAT(passes_run_by("cse,last(cse,inline),-cse"), ElementsAre("inline"));
  const Pipeline pipeline = Pipeline::parse(
      "last(constant_folding,cse),last(constant_folding:max_bytes=1)", pass_registry());
  ASSERT_EQ(pipeline.items.size(), 2);
  EXPECT_EQ(pipeline.items[0].options.at("max_bytes"), Attr(1));
}

TEST(PipelineString, ExplainsEachMistake) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"constant-folding", "did you mean 'constant_folding'?"},
           {"defualt", "did you mean 'default'?"},
           {"default,-cze", "did you mean 'cse'?"},
           {"constant_folding:maxbytes=1", "did you mean 'max_bytes'?"},
           {"constant_folding:max_bytes=big", "'big' is not an int"},
           {"repeat(cse", "expected ')'"},
           {"last", "expected '('"},
           {"last(cse", "expected ')'"},
           {"cse,", "expected a name"},
           {"", "expected a name"},
           {"-cse", "default,-cse"}}) {
    EXPECT_THAT(error_of([&] { passes_run_by(text); }), HasSubstr(message));
  }
}

}  // namespace
}  // namespace headrace
