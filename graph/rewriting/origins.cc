#include "graph/rewriting/origins.h"

#include <headrace/analysis.h>

namespace headrace {
namespace {

/// For each of the nodes that together take the place of `node`. A long list is cut, since a copy
/// for each would take quadratic memory.
std::vector<std::string> shared_origins(const Node& node) {
  constexpr std::ptrdiff_t kMostShared = 4;
  if (node.origins.empty()) return {node.name};
  return {node.origins.begin(),
          node.origins.begin() + std::min(std::ssize(node.origins), kMostShared)};
}

}  // namespace

void absorb_origins(std::vector<std::string>& into, std::vector<std::string> from) {
  if (from.size() > into.size()) into.swap(from);
  std::ranges::move(from, std::back_inserter(into));
}

std::vector<std::string> take_origins(GraphEditor& editor, const Node& node) {
  return node.origins.empty() ? std::vector{node.name} : std::move(editor.origins(node));
}

void hand_down_origins(GraphEditor& editor, const Node& node, std::span<const Node* const> added,
                       const Node* heir, std::span<const Node* const> erased) {
  const bool is_inlined = is_call(node);
  for (const Node* part : added) {
    std::vector<std::string>& origins = editor.origins(*part);
    if (is_inlined && !origins.empty()) {
      // It is a source node, unless it is about to lose its name.
      if (part != heir && origins.size() == 1 && origins[0] == part->name) origins = {};
    } else if (part != heir) {
      origins = shared_origins(node);
    } else {
      origins.clear();
    }
  }
  if (!heir || !heir->origins.empty()) return;
  for (const Node* going : erased)
    absorb_origins(editor.origins(*heir), take_origins(editor, *going));
}

}  // namespace headrace
