#pragma once

#include <headrace/rewriter.h>

namespace headrace {

/// Moves each stage of these ops, which drop elements by their places, before a map that is pure
/// and cannot fail.
void move_before_maps(Rewriter& rewriter, std::initializer_list<std::string_view> ops);

/// Moves each shard that deals as far as it goes. This decides which shard raises an error, so a
/// session does it whatever its passes.
void move_dealing_shards(Rewriter& rewriter);

}  // namespace headrace
