#pragma once

#include <memory>
#include <unordered_map>

#include <headrace/graph.h>

#include "core/process/fork.h"

namespace headrace {

/// A composite op's rule, with the formulas that it gave lately. Inference asks for a node's
/// formula again and again, and a rule in Python is slow.
class detail::Composite {
 public:
  explicit Composite(OpDef::Formula rule) : rule_(std::move(rule)) {}

  std::shared_ptr<const Graph> formula_for(const Node& node);

  const OpRegistry* ops = nullptr;

 private:
  /// All that the rule can see of a node.
  struct Key {
    std::vector<Type> inputs;
    Attrs constants;
    Attrs attrs;
    bool operator==(const Key& other) const = default;
  };
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  Graph trace(const Node& node) const;

  OpDef::Formula rule_;
  ForkSafeMutex mutex_;
  std::unordered_map<Key, std::shared_ptr<const Graph>, KeyHash> formulas_;
};

// The rules that a composite op gets from its formula.
std::vector<Type> formula_types(const Node& node);
std::vector<Shape> formula_shapes(const Node& node);
bool formula_cannot_fail(const Node& node);

}  // namespace headrace
