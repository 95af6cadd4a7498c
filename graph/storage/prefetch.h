#pragma once

#include <span>

#include <headrace/node.h>

namespace headrace {

/// For a loop that has come to `nodes[i]`: starts to load the nodes ahead, and then what they point
/// to. A sweep over a graph that has outgrown the cache would otherwise wait for each in turn.
inline void prefetch_after(std::span<const Node* const> nodes, std::size_t i) {
  constexpr std::size_t kLead = 6;
  constexpr std::size_t kLineBytes = 64;
  const auto prefetch = [](const void* start, std::size_t bytes) {
    for (std::size_t at = 0; at < bytes; at += kLineBytes)
      __builtin_prefetch(static_cast<const char*>(start) + at);
    __builtin_prefetch(static_cast<const char*>(start) + bytes - 1);
  };
  if (i + 2 * kLead >= nodes.size()) return;
  prefetch(nodes[i + 2 * kLead], sizeof(Node));
  const Node& near = *nodes[i + kLead];
  __builtin_prefetch(near.inputs.data());
  if (!near.outputs.empty()) prefetch(near.outputs.data(), sizeof(Type));
}

}  // namespace headrace
