#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <headrace/rewriter.h>

// Composite ops: those whose meaning is a formula over other ops. See `OpDef::formula`.
namespace headrace {

/// The body of a function that does what this node does. Null unless its op is a composite.
std::shared_ptr<const Graph> formula_of(const Node& node);

/// Adds the nodes of a composite node's formula through `add`, and returns its results. A composite
/// among those is spelled out in turn, unless `stays` is given and holds for it.
std::vector<Value> copy_formula(const Node& node, std::span<const Value> arguments,
                                const std::function<const Node&(NodeSpec)>& add,
                                const std::function<bool(const Node&)>& stays = {});

/// Puts their formulas in the place of the composite nodes, but for those for which `stays` holds.
void expand_composites(Rewriter& rewriter, const std::function<bool(const Node&)>& stays = {});

}  // namespace headrace
