#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include <headrace/pass.h>

namespace headrace {

/// Why a pattern leaves a node alone. `--explain` shows it.
struct Decline {
  std::string reason;
};

/// A pattern's answer: the node's replacement (a value for each output), a reason, or `{}` where
/// the node is not even close.
using Match = std::variant<std::monostate, Value, std::vector<Value>, Decline>;
using Pattern = std::function<Match(const Node&, Rewriter&, const PassContext&)>;

/// A pass that tries `pattern` once on each node of op `op`, producers first.
Pass pattern_pass(std::string name, std::string op, Pattern pattern);

}  // namespace headrace
