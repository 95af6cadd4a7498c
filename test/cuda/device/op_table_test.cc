#include "core/dispatch.h"
#include "ops/elementwise/elementwise_op.h"
#include "ops/elementwise/formula.h"
#include "ops/shapes/reductions.h"
#include "session/binding.h"
#include "session/placement/placement.h"
#include "test/cuda/device/gpu_test.h"
#include "test/ops/recorded_cases.h"

namespace headrace {
namespace {

constexpr int kOpTableParts = 16;

class OpTable : public GpuTest, public testing::WithParamInterface<int> {};

bool has_generated_kernel(const Node& node) {
  const auto is_plain = [](const Value& input) { return contains(kPlainTypes, input.dtype()); };
  // Complex transcendental functions come from the C++ library, and have no formula to generate.
  const bool is_complex_call = find_elementwise_op(node.op) &&
                               contains(kComplexes, node.inputs.back().dtype()) &&
                               !find_formula(node.op, node.inputs.back().dtype());
  return !is_complex_call &&
         (find_elementwise_op(node.op) || reduction_of(node.op) || node.op == "BiasAdd" ||
          node.op == "BiasAddGrad" || node.op == "Softmax") &&
         std::ranges::all_of(node.inputs, is_plain);
}

void check_on_gpu(const RecordedCase& recorded) {
  const long launches = emulator() ? emulator()->launches.load() : 0;
  recorded.check(on_gpu("none"));
  if (recorded.fails) return;

  Signature signature{{}, {"op"}};
  for (const auto& feed : recorded.feeds) signature.feeds.push_back(feed.first);
  Module module = bind_signature(parse(recorded.graph), signature).module;
  const Node& node = module.graph.node("op");
  const bool is_generated = has_generated_kernel(node);
  if (!is_generated && (!gpu().obstacle(module, node).empty() || gpu().only_forwards(node))) return;
  EXPECT_TRUE(place(module, gpu()).step_of(node)) << gpu().obstacle(module, node);

  // A kernel may leave rare cases to the host, but not ordinary ones.
  const bool is_ordinary =
      recorded.line.find("incompatible_shape_error") == std::string::npos &&
      std::ranges::all_of(recorded.feeds, [](const auto& feed) { return feed.second.size() > 0; });
  if (emulator() && is_generated && is_ordinary) {
    EXPECT_GT(emulator()->launches, launches);
  }
}

TEST_P(OpTable, GivesTheRecordedResults) {
  const std::vector<std::string> lines = recorded_lines();
  const std::size_t step = is_abridged() ? 5 : 1;
  for (std::size_t i = GetParam() * step; i < lines.size(); i += kOpTableParts * step) {
    SCOPED_TRACE(lines[i]);
    EXPECT_NO_THROW(check_on_gpu(RecordedCase(lines[i], true)));
    EXPECT_NO_THROW(RecordedCase(lines[i], false).check(on_gpu("none")));
  }
}

INSTANTIATE_TEST_SUITE_P(, OpTable, testing::Range(0, kOpTableParts));

}  // namespace
}  // namespace headrace
