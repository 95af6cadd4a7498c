#pragma once

#include <optional>
#include <span>

#include "passes/support/stage_function.h"

namespace headrace {

/// What a value of an element's function has become in the function for blocks.
struct Lifted {
  Value value;
  bool is_block = false;  // otherwise it is the same for all elements, and has no extra axis
};
using LiftedValues = std::vector<Lifted>;

LiftedValues as_blocks(const Node& node);

/// A function for blocks, while it is being written.
struct BlockWriter {
  /// The value with one row for each element.
  Value block_of(const Lifted& lifted);

  StageFunction function;
  Value any_block = {};
};

/// Adds nodes that do to a block what `node` does to an element, at least one of whose inputs is a
/// block. They give the same bits, and fail if `node` would fail for any element. Returns nothing
/// where there is no rule.
std::optional<LiftedValues> apply_batch_rule(BlockWriter& writer, const Node& node,
                                             std::span<const Lifted> inputs);

}  // namespace headrace
