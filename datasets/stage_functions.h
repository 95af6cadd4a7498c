#pragma once

#include "datasets/closure.h"
#include "datasets/dataset.h"

namespace headrace {

/// The functions of a stage that has several, whose captures follow one another among its inputs.
class StageFunctions {
 public:
  /// The captures of a function `f` are counted by the attribute `Tf_SUFFIX`.
  StageFunctions(const KernelSetup& setup, std::initializer_list<const char*> names,
                 std::string_view suffix) {
    for (const char* name : names) {
      const auto& dtypes = setup.node.attr<Attr::List>(fmt::format("T{}_{}", name, suffix));
      functions_.emplace_back(setup.functions.prepare(setup.node.attr<FunctionRef>(name)),
                              static_cast<int>(dtypes.size()));
    }
  }

  std::vector<Closure> closures(const KernelContext& context, int first_capture) const {
    std::vector<Closure> closures;
    for (const auto& [function, count] : functions_) {
      closures.push_back({function, owned_inputs(context, first_capture, count)});
      first_capture += count;
    }
    return closures;
  }

 private:
  std::vector<std::pair<std::shared_ptr<const PreparedFunction>, int>> functions_;
};

}  // namespace headrace
