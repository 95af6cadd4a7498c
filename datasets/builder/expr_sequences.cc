#include <limits>

#include <headrace/datasets.h>

#include "core/fail.h"
#include "datasets/builder/exprs.h"
#include "ops/data/dataset_attrs.h"

namespace headrace {

DatasetExpr DatasetExpr::repeat(std::int64_t count) const { return then("RepeatDataset", {count}); }
DatasetExpr DatasetExpr::take(std::int64_t count) const { return then("TakeDataset", {count}); }
DatasetExpr DatasetExpr::skip(std::int64_t count) const { return then("SkipDataset", {count}); }
DatasetExpr DatasetExpr::ignore_errors() const { return then("IgnoreErrorsDataset"); }

DatasetExpr DatasetExpr::shard(std::int64_t num_shards, std::int64_t index) const {
  if (index < 0 || index >= num_shards) reject("there is no shard {} of {}", index, num_shards);
  return then("ShardDataset", {num_shards, index});
}

DatasetExpr DatasetExpr::zip(const std::vector<DatasetExpr>& datasets) {
  if (datasets.empty()) reject("there is nothing to zip");
  Exprs handles;
  handles.reserve(datasets.size());
  std::vector<Type> types;
  for (const DatasetExpr& dataset : datasets) {
    handles.push_back(dataset.handle_);
    types.insert(types.end(), dataset.types_.begin(), dataset.types_.end());
  }
  return {"ZipDataset", handles, types};
}

DatasetExpr DatasetExpr::enumerate(std::int64_t start) const {
  return zip({range(handle_.builder(), start, std::numeric_limits<std::int64_t>::max()), *this});
}

DatasetExpr DatasetExpr::concatenate(const DatasetExpr& other) const {
  return {"ConcatenateDataset",
          {handle_, other.handle_},
          covering_types(types_, other.types_, "the datasets to concatenate")};
}

DatasetExpr DatasetExpr::shuffle(std::int64_t buffer_size, std::optional<std::int64_t> seed,
                                 bool reshuffle_each_iteration) const {
  // The pair that TensorFlow makes of a seed. Two zeros ask for a random one.
  constexpr std::int64_t kGraphSeed = 87654321;
  constexpr std::int64_t kModulus = std::numeric_limits<std::int32_t>::max();
  return then(
      "ShuffleDataset",
      {buffer_size, seed ? kGraphSeed : 0, seed ? (*seed % kModulus + kModulus) % kModulus : 0},
      {{"reshuffle_each_iteration", reshuffle_each_iteration}, {kHistoryAttr, new_history_key()}});
}

DatasetExpr DatasetExpr::cache() const {
  return {"CacheDataset",
          {handle_, handle_.builder().constant(std::string())},
          types_,
          {{kHistoryAttr, new_history_key()}}};
}

DatasetExpr DatasetExpr::prefetch(std::int64_t buffer_size) const {
  return then("PrefetchDataset", {buffer_size});
}

DatasetExpr DatasetExpr::with_options(const std::vector<std::string>& enabled_passes,
                                      const std::vector<std::string>& disabled_passes) const {
  return then("OptionsDataset", {},
              {{"serialized_options", ""},
               {kEnabledPassesAttr, enabled_passes},
               {kDisabledPassesAttr, disabled_passes}});
}

}  // namespace headrace
