#include "datasets/element_step.h"

#include <headrace/stages.h>

#include "core/fail.h"

namespace headrace {

StepKind step_kind(std::string_view op) {
  if (op == "MapDataset") return StepKind::kMap;
  if (op == "FilterDataset") return StepKind::kFilter;
  if (op != kMapFilterOp) reject("'{}' is neither a map nor a filter", op);
  return StepKind::kMapFilter;
}

bool ElementStep::apply(Components& input, Components& output, Cancellation& cancellation) const {
  if (kind_ == StepKind::kFilter) {
    declared_.check(input);
    if (!call_.test(input, cancellation)) return false;
    input.swap(output);
    return true;
  }
  auto results = call_(input, cancellation);
  if (kind_ == StepKind::kMapFilter) {
    if (results.empty() || results.back()->dtype() != DType::kBool || results.back()->size() != 1)
      reject("a predicate must return a scalar bool");
    if (!results.back()->item<bool>()) return false;
    results = results.first(results.size() - 1);
  }
  copy_results(results, output);
  return true;
}

}  // namespace headrace
