#include <headrace/datasets.h>

#include "core/fail.h"
#include "datasets/builder/exprs.h"
#include "ops/data/dataset_attrs.h"

namespace headrace {
namespace {

Expr only_component(const Exprs& components) {
  if (components.size() != 1)
    reject("the function takes 1 component, but there are {}", components.size());
  return components[0];
}

}  // namespace

DatasetExpr DatasetExpr::tested(const std::string& op, const Predicate& predicate) const {
  const auto closure = handle_.builder().function(
      "predicate", types_,
      [&](Builder& /*body*/, const Exprs& element) { return Exprs{predicate(element)}; });
  const Type& result = closure.results[0];
  if (result.dtype != DType::kBool || !result.shape.is_compatible_with({})) {
    reject("a predicate must return a scalar bool, not {}", to_string(result));
  }
  return {op, joined({handle_}, closure.captures), types_, {{"predicate", closure.function}}};
}

DatasetExpr DatasetExpr::filter(const Predicate& predicate) const {
  return tested("FilterDataset", predicate);
}

DatasetExpr DatasetExpr::take_while(const Predicate& predicate) const {
  return tested("TakeWhileDataset", predicate);
}

DatasetExpr DatasetExpr::map(const std::function<Exprs(const Exprs&)>& function,
                             std::int64_t num_parallel_calls) const {
  const auto closure = handle_.builder().function(
      "map", types_, [&](Builder& /*body*/, const Exprs& element) { return function(element); });
  Exprs inputs = joined({handle_}, closure.captures);
  if (num_parallel_calls != 0) inputs.push_back(handle_.builder().constant(num_parallel_calls));
  return {num_parallel_calls == 0 ? "MapDataset" : "ParallelMapDatasetV2",
          inputs,
          closure.results,
          {{"f", closure.function}, {kPreserveCardinalityAttr, true}}};
}

DatasetExpr DatasetExpr::filter(const std::function<Expr(Expr)>& predicate) const {
  return filter([&](const Exprs& element) { return predicate(only_component(element)); });
}

DatasetExpr DatasetExpr::map(const std::function<Expr(Expr)>& function,
                             std::int64_t num_parallel_calls) const {
  return map([&](const Exprs& element) { return Exprs{function(only_component(element))}; },
             num_parallel_calls);
}

DatasetExpr DatasetExpr::expanded(const std::string& op, const Expansion& function,
                                  const std::vector<std::int64_t>& arguments) const {
  std::vector<Type> types;
  const auto closure =
      handle_.builder().function("expand", types_, [&](Builder& /*body*/, const Exprs& element) {
        const DatasetExpr dataset = function(element);
        types = dataset.types_;
        return Exprs{dataset.handle_};
      });
  return {op,
          with_constants(joined({handle_}, closure.captures), arguments),
          types,
          {{"f", closure.function}}};
}

DatasetExpr DatasetExpr::flat_map(const Expansion& function) const {
  return expanded("FlatMapDataset", function, {});
}

DatasetExpr DatasetExpr::interleave(const Expansion& function, std::int64_t cycle_length,
                                    std::int64_t block_length,
                                    std::int64_t num_parallel_calls) const {
  if (num_parallel_calls == 0)
    return expanded("InterleaveDataset", function, {cycle_length, block_length});
  return expanded("ParallelInterleaveDatasetV4", function,
                  {cycle_length, block_length, kAutotune, kAutotune, num_parallel_calls});
}

}  // namespace headrace
