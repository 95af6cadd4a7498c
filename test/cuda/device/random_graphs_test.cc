#include "test/support/random_graphs.h"

#include <set>

#include "core/dispatch.h"
#include "ops/elementwise/formula.h"
#include "test/cuda/device/gpu_test.h"

namespace headrace {
namespace {

/// Each part has a seed of its own.
class RandomGraphs : public GpuTest, public testing::WithParamInterface<int> {
 protected:
  static int count() { return is_abridged() ? 1 : 12; }
};

/// Whether the sides may round differently: they have maths libraries of their own, and combine
/// many elements in different orders. The op table and the reductions' tests bound those errors.
bool rounds_by_device(const Node& node) {
  static const std::set<std::string_view> kExactCalls = {"ceil",  "conj", "copysign", "fabs",
                                                         "floor", "fma",  "fmod",     "nearbyint",
                                                         "rint",  "sqrt", "trunc"};
  static const std::set<std::string_view> kCombining = {
      "AvgPool", "BiasAddGrad", "Bincount", "Conv2D", "MatMul",  "Max",
      "MaxPool", "Mean",        "Min",      "Prod",   "Softmax", "Sum"};
  if (node.outputs.empty() || !contains(kFloats | kHalves | kComplexes, node.outputs[0].dtype))
    return false;
  if (kCombining.contains(node.op) || node.op.starts_with("BatchMatMul")) return true;
  if (!find_elementwise_op(node.op)) return false;
  const Formula* formula = find_formula(node.op, widened(node.outputs[0].dtype));
  return formula && std::ranges::any_of(formula->steps, [](const Formula::Step& step) {
           using enum Formula::Primitive;
           return (step.primitive == kCall && !kExactCalls.contains(step.function)) ||
                  (step.primitive == kDivide && contains(kComplexes, step.dtype));
         });
}

/// Makes a case of one run, repeated, in which no fetch depends on such a node: it is fed, or where
/// its control edges forbid that, what follows it only runs. Fails if that reaches a variable.
bool leave_out_roundings(GraphCase& graph) {
  GraphCase::Feeds feeds = graph.runs[0];
  std::set<std::string> inexact;
  const auto is_inexact = [&](const Value& value) { return inexact.contains(value.node->name); };
  for (const Node* node : graph.module->graph.nodes()) {
    if (!rounds_by_device(*node) && std::ranges::none_of(node->inputs, is_inexact)) continue;
    if (node->has(kStateful)) return false;
    if (const auto cut = graph.cuts.find(node->name); cut != graph.cuts.end()) {
      feeds.insert(*cut);
    } else {
      inexact.insert(node->name);
    }
  }
  std::erase_if(graph.fetches, [&](const std::string& name) {
    const Value value = graph.module->graph.value(name);
    if (is_inexact(value)) graph.targets.push_back(value.node->name);
    return is_inexact(value);
  });
  graph.runs.assign(kRunsToReplay, feeds);
  return true;
}

// Constants are folded on the CPU, and so with its roundings.
TEST_P(RandomGraphs, FusionChangesNoBit) {
  EXPECT_TRUE(holds_for_random_graphs(
      count(),
      [](const GraphCase& graph) {
        return difference_between(behavior_of(graph, on_gpu("none")),
                                  behavior_of(graph, on_gpu("default,-constant_folding")));
      },
      {.keeps_to_kernels = true}));
}

// No tolerance holds for a whole random graph, where Floor or Less may follow a rounding. So what
// each side may round in its own way is fed, and all the rest must agree to the bit.
TEST_P(RandomGraphs, GiveTheBitsOfTheCpuAlsoWhenReplayed) {
  EXPECT_TRUE(holds_for_random_graphs(
      count(),
      [](GraphCase graph) {
        if (!leave_out_roundings(graph)) return std::string();
        const workbench::Behavior wanted = behavior_of(graph, {"none", 1, 1});
        for (const char* passes : {"none", "default"}) {
          const std::string difference =
              difference_between(wanted, behavior_of(graph, on_gpu(passes)));
          if (!difference.empty()) return std::string("with ") + passes + ", " + difference;
        }
        return std::string();
      },
      {.keeps_to_kernels = true}));
}

INSTANTIATE_TEST_SUITE_P(, RandomGraphs, testing::Range(0, 8));

}  // namespace
}  // namespace headrace
