#include "workbench/random/random_subject.h"

#include "workbench/prove/instances.h"
#include "workbench/random/random_graph.h"
#include "workbench/random/random_pipeline.h"

namespace headrace::workbench {
namespace {

std::optional<Subject> instance_of_any_rule(const RuleSet& rules, std::mt19937& engine) {
  const Rule& rule = *rules.rules()[engine() % rules.rules().size()];
  const std::vector<DType> dtypes = dtypes_to_prove(rule);
  for (int tries = 0; tries < 50; ++tries) {
    const DType dtype = dtypes[tries < 25 && engine() % 2 == 0 ? 0 : engine() % dtypes.size()];
    if (auto instance = random_instance(rule, dtype, kLargestInstanceSize, engine)) return instance;
  }
  return std::nullopt;
}

}  // namespace

Subject random_subject(unsigned seed, const std::vector<const Pass*>& passes) {
  std::mt19937 engine(seed);
  const Pass* const favourite = passes.empty() ? nullptr : passes[seed % passes.size()];
  GraphTaste taste{.is_tame = true,
                   .favourite_ops = favourite ? favourite->ops : std::vector<std::string>()};
  const auto is_stage = [](const std::string& op) {
    return op.find("Dataset") != std::string::npos;
  };
  const bool wants_stages = std::ranges::any_of(taste.favourite_ops, is_stage);
  if (engine() % (wants_stages ? 2 : 12) == 1) return random_pipeline(seed);
  if (favourite && favourite->rules && engine() % 2 == 0) {
    if (auto instance = instance_of_any_rule(*favourite->rules, engine))
      return *std::move(instance);
  }
  std::vector<std::uint32_t> steps(4 + engine() % 9);
  std::ranges::generate(steps, std::ref(engine));
  const GraphCase graph = random_graph(engine(), steps, taste);
  return {*graph.module, graph.fetches, graph.targets, graph.runs[0], graph.inits};
}

}  // namespace headrace::workbench
