#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace headrace {

/// Changes whenever any stage's `transfer` does, so that older snapshots are not used.
inline constexpr std::uint64_t kSnapshotVersion = 1;

/// Where an iterator stands, told in two ways. docs/reference/iterator-state.md has the format.
struct IteratorState {
  /// How its random numbers began, and how many elements and errors it has given. Reading that
  /// many again leads to the same place with any passes, and in any later release.
  std::string course;
  /// The buffers and positions of its stages, which spare that reading, but fit only the same
  /// optimized graph. Missing if a stage holds what cannot be stored.
  std::optional<std::string> snapshot;
};

}  // namespace headrace
