#include <algorithm>

#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/effects.h>
#include <headrace/matching.h>
#include <headrace/stages.h>

#include "passes/builtin_passes.h"
#include "passes/data/pushdown.h"
#include "passes/support/stage_function.h"

// Moves shards that deal. One of tf.data raises the errors of the elements that it drops too, so it
// can only move as a skip does.
namespace headrace {
namespace {

using Shards = std::vector<const Node*>;

std::optional<std::int64_t> stated_number(const Value& value) {
  const Tensor* tensor = value.constant();
  if (!tensor || tensor->size() != 1) return std::nullopt;
  return cast(*tensor, DType::kInt64).item<std::int64_t>();
}

bool is_relay(const Node& stage) { return is_any_of(stage, {"PrefetchDataset", "OptionsDataset"}); }

/// Whether its choice of elements depends on their places alone, and it leaves each as it is.
bool only_picks(const Node& stage) {
  return is_relay(stage) || stage.op.starts_with("Shuffle") ||
         is_any_of(stage, {"RepeatDataset", "TakeDataset", "SkipDataset"});
}

bool is_elementwise_stage(const Node& stage) {
  return is_map(stage) || stage.op.starts_with("ParseExampleDataset");
}

class ShardMover {
 public:
  ShardMover(Rewriter& rewriter, const Node& shard)
      : rewriter_(rewriter),
        shard_(shard),
        stage_(*shard.inputs[0].node),
        dealing_(dealing_of(shard).value()),
        count_(stated_number(shard.inputs[1]).value_or(0)),
        index_(stated_number(shard.inputs[2]).value_or(-1)) {}

  /// Makes one step, and returns the shards that may make another.
  Shards step() {
    if (index_ < 0 || index_ >= count_ || stage_.has(kUnknownOp) || stage_.inputs.empty() ||
        stage_.inputs[0].dtype() != DType::kVariant || !sole_input_stage(rewriter_, shard_))
      return {};
    if (is_relay(stage_)) return pass(dealing_);
    if (is_elementwise_stage(stage_)) return may_leave_out(stage_) ? pass(dealing_) : Shards();
    if (is_any_of(stage_, {"BatchDataset", "BatchDatasetV2", "ParallelBatchDataset",
                           "PaddedBatchDatasetV2"}))
      return pass_batch();
    // These two may stop before their input's end, so the shards would not agree on the next turn.
    if (stage_.op == "ZipDataset" && !dealing_.keeps_turn) return pass(dealing_);
    if (stage_.op == "TakeDataset" && !dealing_.keeps_turn && stated_number(stage_.inputs[1]))
      return pass_take();
    // A batch that ends with an outer epoch must not end with each inner one.
    if (stage_.op == "RepeatDataset" && !stage_.attrs.contains(kRepeatsShuffleAttr) &&
        dealing_.batch == 1)
      return pass_repeat();
    return fetch_map();
  }

 private:
  /// Whether calls of the stage's function can be left out, or made in another order.
  bool may_leave_out(const Node& stage) const {
    if (!is_map(stage)) return true;
    const FunctionRef function = stage_call(stage).value().function;
    const Module& module = rewriter_.module();
    if (const Node* effect = first_lasting_effect(function, module)) {
      rewriter_.decline(shard_, fmt::format("a map's later calls depend on '{}'", effect->name));
      return false;
    }
    return preserves_cardinality(stage) || !first_effect(function, module);
  }

  /// Puts a shard on each dataset that the stage reads.
  Shards pass(const Dealing& dealing, std::vector<Value> inputs = {}, Attrs attrs = {}) {
    if (inputs.empty()) inputs = stage_.inputs;
    attrs.insert(stage_.attrs.begin(), stage_.attrs.end());
    Shards shards;
    for (Value& input : std::span(inputs).first(stage_.op == "ZipDataset" ? inputs.size() : 1)) {
      NodeSpec spec = on_input(shard_, input);
      spec.attrs.erase(kDealsAttr);
      spec.attrs.merge(dealing.attrs());
      input = rewriter_.add(std::move(spec)).output();
      shards.push_back(input.node);
    }
    return rewriter_.replace(shard_, rewriter_.add(stage_.op, inputs, attrs)) ? shards : Shards();
  }

  Shards pass_batch() {
    const std::int64_t size = stated_number(stage_.inputs[1]).value_or(0);
    const auto drops = stage_.op == "BatchDataset" ? 0 : stated_number(stage_.inputs.back());
    if (size <= 0 || !drops || size > Dealing::kLongestRound / count_ / dealing_.run) return {};
    Dealing dealing = dealing_;
    dealing.run *= size;
    if (dealing.keeps_turn) {
      dealing.batch *= size;
      dealing.least_batch = (dealing.least_batch - 1) * size + (*drops != 0 ? size : 1);
    }
    return pass(dealing);
  }

  Shards pass_take() {
    std::vector<Value> inputs = stage_.inputs;
    if (const std::int64_t taken = stated_number(inputs[1]).value(); taken >= 0) {
      inputs[1] = rewriter_.constant(Tensor::scalar(dealing_.share_of(taken, count_, index_)));
    }
    return pass(dealing_, inputs);
  }

  Shards pass_repeat() {
    Dealing dealing = dealing_;
    dealing.keeps_turn = true;
    const std::int64_t epochs = most_empty_epochs(stage_);
    if (epochs > Dealing::kLongestRound / count_ / dealing.run) return {};
    return pass(dealing, {}, {{kEmptyEpochsAttr, epochs * count_ * dealing.run}});
  }

  /// A shard cannot pass a shuffle, but a map can come the other way.
  Shards fetch_map() {
    Shards pickers;
    const Node* map = &stage_;
    for (; map && only_picks(*map); map = sole_input_stage(rewriter_, *map)) pickers.push_back(map);
    if (!map) return {};
    if (!is_elementwise_stage(*map)) {
      rewriter_.decline(shard_, fmt::format("its elements depend on all that {} reads", map->op));
      return {};
    }
    if (!may_leave_out(*map)) return {};
    for (; !pickers.empty(); pickers.pop_back()) {
      const Node& picker = *pickers.back();
      std::vector<Value> inputs = map->inputs;
      inputs[0] = rewriter_.add(on_input(picker, inputs[0])).output();
      const Value mapped = rewriter_.add(map->op, inputs, map->attrs);
      if (!rewriter_.replace(picker, mapped)) return {};
      map = mapped.node;
    }
    return {&shard_};
  }

  Rewriter& rewriter_;
  const Node& shard_;
  const Node& stage_;
  Dealing dealing_;
  std::int64_t count_;
  std::int64_t index_;
};

void push_shards(Rewriter& rewriter, const PassContext& /*context*/) {
  move_dealing_shards(rewriter);
  move_before_maps(rewriter, {"ShardDataset"});
}

}  // namespace

void move_dealing_shards(Rewriter& rewriter) {
  if (!may_have_op(rewriter.graph(), {"ShardDataset"})) return;
  rewriter.for_each_node([&](const Node& node) {
    if (!dealing_of(node)) return;
    for (Shards pending = {&node}; !pending.empty();) {
      ShardMover mover(rewriter, *pending.back());
      pending.pop_back();
      std::ranges::copy(mover.step(), std::back_inserter(pending));
    }
  });
}

Pass shard_pushdown_pass() {
  return {"shard_pushdown",
          "Moves a shard toward the source, so that the stages after it have less to do.",
          push_shards};
}

}  // namespace headrace
