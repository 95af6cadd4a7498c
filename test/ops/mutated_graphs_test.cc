#include <cstdlib>
#include <cstring>
#include <iostream>

#include <unistd.h>

#include "core/block_pool.h"
#include "test/support/graph_mutator.h"
#include "test/support/graph_trial.h"
#include "test/support/helpers.h"
#include "test/support/sample_graphs.h"

// Whatever a graph holds, a run gives a result or an Error. HEADRACE_MUTATIONS=FIRST:COUNT tries
// COUNT changes of each graph from the seed FIRST on, and HEADRACE_SHOW_MUTATIONS=1 prints each.
namespace headrace {
namespace {

class MutatedGraphs : public testing::Test {
 protected:
  using Check = std::function<std::string(std::string& text, std::mt19937& engine)>;

  MutatedGraphs() { set_tensor_memory_limit(4 << 20); }
  ~MutatedGraphs() override {
    set_tensor_memory_limit(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  }

  /// `fault_in` says what is wrong, and leaves the graph that shows it in its argument.
  static void expect_no_faults(const std::vector<std::string>& samples, const Check& fault_in) {
    const char* given = std::getenv("HEADRACE_MUTATIONS");
    const std::string range = given ? given : "0:1";
    const int first = std::stoi(range);
    const int end = first + std::stoi(range.substr(range.find(':') + 1));
    for (int round = first; round < end; ++round) {
      for (std::size_t i = 0; i < samples.size(); ++i) {
        std::mt19937 engine(round * samples.size() + i);
        std::string text = samples[i];
        for (auto changes = 1 + engine() % 3; changes > 0; --changes)
          text = with_mutated_values(text, engine);
        if (std::getenv("HEADRACE_SHOW_MUTATIONS")) std::cerr << text << '\n';
        const std::string fault = fault_in(text, engine);
        EXPECT_TRUE(fault.empty()) << fault << ", with the seed " << round << ", in\n" << text;
      }
    }
  }
};

/// A graph that does not load behaves as one whose run fails.
workbench::Behavior behavior_of_op(const std::string& text, const char* passes,
                                   std::string& fault) {
  try {
    const Module module = parse_module(text, GraphFormat::kHr);
    if (may_touch_files(module)) return {};
    GraphTrial trial(module, passes, "op");
    fault += trial.fault;
    return std::move(trial.behavior);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInternal) fault += error.what();
    if (error.code() != ErrorCode::kInvalidArgument) return {};
    return {{{"op", {}, error}}};
  }
}

TEST_F(MutatedGraphs, AnOpGivesOneOutcomeOnConstantsAndOnFeeds) {
  expect_no_faults(sample_op_graphs(), [](std::string& text, std::mt19937& engine) {
    const std::string fed = with_fed_constants(text, engine);
    const std::size_t op = text.find("\nop = ") + std::strlen("\nop = ");
    const OpDef& def = op_registry().find(text.substr(op, text.find('(', op) - op));
    std::string fault;
    const workbench::Behavior wanted = behavior_of_op(text, "none", fault);
    for (const auto& [form, passes] :
         {std::pair(text, "default"), {fed, "none"}, {fed, "default"}}) {
      const workbench::Behavior got = behavior_of_op(form, passes, fault);
      if ((def.traits & kStateful) == 0) fault += difference_in_bits(wanted, got);
      if (fault.empty()) continue;
      text = form + "# with the passes " + passes;
      break;
    }
    return fault;
  });
}

TEST_F(MutatedGraphs, AProgramGivesResultsOrErrorsThatPassesKeep) {
  expect_no_faults(sample_program_graphs(), [](std::string& text, std::mt19937& engine) {
    if (engine() % 2 == 0) text = with_fed_constants(text, engine);
    try {
      const Module module = parse_module(text, GraphFormat::kHr);
      return may_touch_files(module) ? "" : fault_in_running(module);
    } catch (const Error& error) {
      return std::string(error.code() == ErrorCode::kInternal ? error.what() : "");
    }
  });
}

TEST(SampleGraphs, RunAsTheyAre) {
  for (const char* name :
       {"tensor_lists", "tensor_arrays", "fused_regions", "packed_values", "images", "optionals"}) {
    const GraphTrial trial(load_module(source_path("test/ops/samples") / name += ".hr"), "none");
    EXPECT_FALSE(trial.behavior.steps.empty()) << name;
    for (const auto& step : trial.behavior.steps)
      EXPECT_FALSE(step.error) << step.error.value().what();
  }
}

}  // namespace
}  // namespace headrace
