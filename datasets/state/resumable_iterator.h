#pragma once

#include "datasets/root_iterator.h"
#include "datasets/state/iterator_state.h"
#include "datasets/state/stage_memories.h"

namespace headrace {

/// A consumer's iterator whose state can be taken. Its session must have marked the sites of its
/// stages.
class ResumableIterator {
 public:
  using ShouldCancel = std::function<bool()>;

  /// `seed` is for the settled random nodes of a shard.
  ResumableIterator(const Dataset& dataset, std::uint64_t seed);
  /// Goes on where the iterator that gave `state` stood, and puts the dataset's shuffles and caches
  /// back as they were then.
  ResumableIterator(const Dataset& dataset, const IteratorState& state,
                    const ShouldCancel& should_cancel);

  /// Whether the iterator that gave this course was still open.
  static bool has_more(std::string_view course);

  bool next(Components& element, const ShouldCancel& should_cancel);
  /// Closes it: it has no more elements, but still a state. Its threads stop with the result.
  std::unique_ptr<RootIterator> release_stages() { return std::move(root_); }
  bool is_closed() const { return !root_; }

  /// Waits for the elements that are being read ahead. Its threads rest until the next `next`.
  IteratorState state(const ShouldCancel& should_cancel);

 private:
  struct Course;

  Course course();
  void follow(const Course& course, bool is_from_start);
  void transfer_snapshot(Archive& archive);

  std::shared_ptr<RandomScope> scope_;
  std::set<const Object*> histories_;
  std::vector<StageMemory> memories_;
  std::set<std::uint64_t> filled_at_start_;  // the sites of such caches
  std::uint64_t given_ = 0;
  std::unique_ptr<RootIterator> root_;
};

}  // namespace headrace
