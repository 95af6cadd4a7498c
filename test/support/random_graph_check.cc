#include <cstdlib>
#include <sstream>

#include <rapidcheck.h>

#include "test/support/random_graphs.h"

namespace headrace {
namespace {

/// Shrinks by leaving out steps, and then by running less of the graph that is left.
rc::Gen<GraphCase> graph_cases(const GraphTaste& taste) {
  constexpr double kStepsPerSize = 0.25;  // sizes go up to 100
  const auto seed =
      rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint32_t>()));
  const auto steps =
      rc::gen::scale(kStepsPerSize, rc::gen::container<std::vector<std::uint32_t>>(seed));
  const auto graphs = rc::gen::apply(
      [taste](std::uint32_t theme, const std::vector<std::uint32_t>& more) {
        return random_graph(theme, more, taste);
      },
      seed, rc::gen::withSize([=](int size) { return rc::gen::resize(30 + size, steps); }));
  return rc::gen::shrink(
      graphs, [](const GraphCase& graph) { return rc::seq::fromContainer(simpler_cases(graph)); });
}

rc::detail::TestParams test_parameters(int count) {
  rc::detail::Configuration defaults;
  defaults.testParams.maxSuccess = count;
  const char* overrides = std::getenv("RC_PARAMS");
  rc::detail::TestParams parameters =
      rc::detail::configFromString(overrides ? overrides : "", defaults).testParams;
  for (const char letter :
       std::string_view(testing::UnitTest::GetInstance()->current_test_info()->name()))
    parameters.seed = parameters.seed * 31 + static_cast<unsigned char>(letter);
  return parameters;
}

}  // namespace

testing::AssertionResult holds_for_random_graphs(
    int count, const std::function<std::string(const GraphCase&)>& fault, const GraphTaste& taste) {
  const rc::Gen<GraphCase> graphs = graph_cases(taste);
  const auto property = [&] {
    if (const std::string found = fault(*graphs); !found.empty()) RC_FAIL(found);
  };
  // rc::check would take neither a count nor a default seed.
  const auto result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata(), test_parameters(count));
  if (result.is<rc::detail::SuccessResult>()) return testing::AssertionSuccess();
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  return testing::AssertionFailure() << message.str();
}

}  // namespace headrace
