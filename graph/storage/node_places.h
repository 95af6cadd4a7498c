#pragma once

#include <span>

#include <headrace/id_table.h>
#include <headrace/node.h>

namespace headrace {

/// Where each of some nodes stands in their list, which must outlive this. Its cost follows the
/// length of the list, and not the size of the graph.
class NodePlaces {
 public:
  explicit NodePlaces(std::span<const Node* const> nodes) : nodes_(nodes) {
    places_.reserve(nodes.size());
    for (int i = 0; i < std::ssize(nodes); ++i) places_.insert(hash_of(nodes[i]), i);
  }

  /// Negative for a node that is not among them.
  int of(const Node& node) const {
    return places_.find(hash_of(&node), [&](int place) { return nodes_[place] == &node; });
  }
  bool contains(const Node& node) const { return of(node) >= 0; }

 private:
  static std::size_t hash_of(const Node* node) {
    return std::hash<const Node*>()(node) * IdTable::kOddMultiplier;
  }

  std::span<const Node* const> nodes_;
  IdTable places_;
};

}  // namespace headrace
