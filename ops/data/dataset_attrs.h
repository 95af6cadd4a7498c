#pragma once

#include <string>

#include <headrace/node.h>
#include <headrace/stages.h>

// Our own attributes on the stages of a pipeline.
namespace headrace {

/// Lists of pass names, which import adds to an `OptionsDataset` from its serialized options.
inline constexpr const char* kEnabledPassesAttr = "_enabled_passes";
inline constexpr const char* kDisabledPassesAttr = "_disabled_passes";

/// On a shuffle or a cache: names the dataset object that the node stands for. Nodes with one name
/// share a StageHistory, and a session keeps that from run to run. Empty if there is none.
inline constexpr const char* kHistoryAttr = "_history";

/// On a ShardDataset whose sibling shards may be read in other processes, or on any stage that must
/// have the order that such shards of it would.
inline constexpr const char* kPartitionsAttr = "_partitions";

/// TensorFlow's option for the fusion that kRepeatsShuffleAttr is about.
inline constexpr const char* kShuffleAndRepeatFusion = "shuffle_and_repeat_fusion";

inline bool is_random_source(const Node& node) {
  return !node.has(kUnknownOp) &&
         (node.op.ends_with("RandomDataset") || node.op == "RandomDatasetV2");
}
/// A shuffle, or the source of random numbers, whose seeds and epochs are as a shuffle's.
inline bool draws_orders(const Node& node) {
  return is_random_source(node) || (!node.has(kUnknownOp) && node.op.starts_with("Shuffle"));
}
inline bool is_cache(const Node& node) {
  return !node.has(kUnknownOp) && node.op.starts_with("CacheDataset");
}

/// A value for kHistoryAttr that no other stage has, in any process.
std::string new_history_key();

/// The stage's kHistoryAttr, or else a name for the resource that it had inside TensorFlow.
std::string history_key(const Node& stage);

}  // namespace headrace
