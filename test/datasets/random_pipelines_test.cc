#include <cstdlib>

#include "test/support/helpers.h"
#include "workbench/check/behavior.h"
#include "workbench/random/random_pipeline.h"

namespace headrace {
namespace {

using workbench::Behavior;

/// HEADRACE_PIPELINES asks for more than the usual number.
unsigned pipeline_count(unsigned usual) {
  const char* count = std::getenv("HEADRACE_PIPELINES");
  return count ? std::stoul(count) : usual;
}

std::string pipeline_difference(const Behavior& wanted, const Behavior& got) {
  if (wanted.steps.size() != got.steps.size()) return "another number of elements";
  for (std::size_t i = 0; i < wanted.steps.size(); ++i) {
    const auto& [a, b] = std::pair(wanted.steps[i].error, got.steps[i].error);
    if (a && b && a->code() != b->code()) return std::string(b->what()) + ", not " + a->what();
  }
  return difference_in_bits(wanted, got);
}

TEST(RandomPipelines, AgreeWithPassesOffAndOn) {
  std::map<std::string, int> rewrites;
  int failing = 0;
  PassHooks hooks;
  hooks.on_event = [&](const PassEvent& event) { rewrites[event.pass->name] += event.is_rewrite; };
  for (unsigned seed = 0; seed < pipeline_count(400); ++seed) {
    const workbench::Subject subject = workbench::random_pipeline(seed);
    const Behavior wanted = observe(subject, {.passes = "none"});
    failing += std::ranges::any_of(wanted.steps, [](const auto& step) { return !!step.error; });
    for (const char* passes : {"default", "default,-vectorize", "vectorize"}) {
      ASSERT_EQ(pipeline_difference(wanted, observe(subject, {.passes = passes}, hooks)), "")
          << "seed " << seed << " with " << passes << "\n"
          << text_of(subject.module);
    }
  }
  EXPECT_GT(failing, 20);
  for (const char* pass : {"vectorize", "map_fusion", "map_filter_fusion", "map_batch_fusion",
                           "filter_fusion", "noop_elimination", "invariant_hoisting"}) {
    EXPECT_GT(rewrites[pass], 5) << pass;
  }
}

TEST(RandomPipelines, AgreeOnceOptimizedAndSaved) {
  const ScratchFolder folder;
  for (unsigned seed = 0; seed < pipeline_count(120); ++seed) {
    workbench::Subject subject = workbench::random_pipeline(seed);
    const Behavior wanted = observe(subject, {.passes = "none"});
    Signature signature = subject.signature();
    signature.targets = subject.inits;
    const Module optimized = optimize(subject.module, signature);
    for (const char* file : {"saved.hr", "saved.pb"}) {
      save_module(optimized, folder / file);
      subject.module = load_module(folder / file);
      ASSERT_EQ(pipeline_difference(wanted, observe(subject, {.passes = "none"})), "")
          << "seed " << seed << " in " << file;
    }
    ASSERT_THAT(text_of(subject.module), Not(testing::ContainsRegex("= _[VMEF]|_Re(peat|shape)")));
    for (const auto& [name, function] : subject.module.functions) {
      for (const Node* node : function.body.nodes()) ASSERT_FALSE(node->def->export_rule) << name;
    }
    for (const Node* node : subject.module.graph.nodes()) {
      if (node->op != "FilterDataset") continue;
      const auto& predicate = subject.module.function(node->attr<FunctionRef>("predicate").name);
      ASSERT_EQ(predicate.body.results().size(), 1) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace headrace
