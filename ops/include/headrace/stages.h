#pragma once

#include <optional>
#include <vector>

#include <headrace/graph.h>

// The stages of a dataset, as a pass reads and rebuilds them, and the ops that passes make of them.
namespace headrace {

/// Tries several predicates in order.
inline constexpr const char* kFusedFilterOp = "_FusedFilterDataset";
/// `f` returns the new element, and then a bool that says whether to keep it.
inline constexpr const char* kMapFilterOp = "_MapFilterDataset";
/// A map and then a batch. Unlike TensorFlow's MapAndBatchDataset, it fails as those two do.
inline constexpr const char* kMapBatchOp = "_MapBatchDataset";
/// Means the op that `stage` names, with the function `f`. `block_f` does the same to a block of
/// elements, with one bool for each where it filters. It may fail where `f` would not.
inline constexpr const char* kVectorizedOp = "_VectorizedDataset";

// What block functions need besides TensorFlow's ops. The first axis of a block counts elements.
inline constexpr const char* kEachRowOp = "_EachRow";  // calls `f` on each, and stacks the results
inline constexpr const char* kRepeatRowsOp = "_RepeatRows";    // a value, once for each row
inline constexpr const char* kReshapeRowsOp = "_ReshapeRows";  // reshapes each row

/// How a shard of `Elements` shares out its input: the shards take turns, each for a run of
/// elements. Unlike tf.data's, it does not count anew after an error, so the shards stay apart.
struct Dealing {
  static constexpr std::int64_t kLongestRound = std::int64_t{1} << 60;

  std::int64_t run = 1;
  /// Whether an epoch goes on at the place in the round where the last one ended.
  bool keeps_turn = false;
  /// Then an epoch's last elements, if they make no whole batch, count as one if there are at least
  /// `least_batch` of them, and otherwise as none.
  std::int64_t batch = 1;
  std::int64_t least_batch = 1;

  /// Those that make a ShardDataset deal so.
  Attrs attrs() const;
  /// How many of the first `total` elements go to one of `count` shards.
  std::int64_t share_of(std::int64_t total, std::int64_t count, std::int64_t index) const;
};
inline constexpr const char* kDealsAttr = "_deals";
/// Nothing for any other node.
std::optional<Dealing> dealing_of(const Node& node);

/// On an endless RepeatDataset of a shard: after how many empty epochs in a row it ends.
inline constexpr const char* kEmptyEpochsAttr = "_empty_epochs";
inline std::int64_t most_empty_epochs(const Node& repeat) {
  return repeat.attrs.contains(kEmptyEpochsAttr) ? repeat.attr<std::int64_t>(kEmptyEpochsAttr) : 1;
}

/// On a RepeatDataset that TensorFlow would fuse with a shuffle, which changes the orders that are
/// drawn: true if the shuffle is its input, and false if idle stages lie between them.
inline constexpr const char* kRepeatsShuffleAttr = "_repeats_shuffle";

/// What a dataset's producer declares of its elements, if it does.
std::optional<std::vector<Type>> element_types(const Node& dataset);

/// `output_types` and `output_shapes`.
Attrs declaring(std::span<const Type> types);

/// A stage's function, with the inputs that follow the element among its arguments.
struct StageCall {
  FunctionRef function;
  std::vector<Value> captures;
};

/// For a stage with one function, whose captures follow its input dataset.
std::optional<StageCall> stage_call(const Node& node);

/// A stage of this op that has no other inputs.
NodeSpec stage_spec(const std::string& op, Value input, const StageCall& call,
                    std::span<const Type> element);

/// The same stage, on this input, with another function.
NodeSpec with_call(const Node& stage, Value input, const StageCall& call);

inline bool is_parallel_map(const Node& node) {
  return node.op == "ParallelMapDataset" || node.op == "ParallelMapDatasetV2";
}
inline bool is_map(const Node& node) { return node.op == "MapDataset" || is_parallel_map(node); }
inline bool is_filter(const Node& node) {
  return node.op == "FilterDataset" || node.op == kFusedFilterOp;
}

/// The predicates of a `FilterDataset` or a fused filter, in the order in which they are tried.
std::vector<StageCall> predicates_of(const Node& filter);

/// The `output_types` and `output_shapes` of a dataset node, where it has them.
Attrs element_attrs(const Node& dataset);

/// TensorFlow's attribute on maps and scans, which is false unless it is given.
inline constexpr const char* kPreserveCardinalityAttr = "preserve_cardinality";
inline bool preserves_cardinality(const Node& stage) {
  return stage.attrs.contains(kPreserveCardinalityAttr) &&
         stage.attr<bool>(kPreserveCardinalityAttr);
}

}  // namespace headrace
