#include "datasets/state/resumable_iterator.h"

#include "core/checksum.h"
#include "core/fail.h"
#include "datasets/forwarder.h"

namespace headrace {
namespace {

void seal_state(std::string& bytes) {
  Archive::saving(bytes).agree(MaskedCrc().add(bytes).value());
}

Archive open_state(std::string_view bytes) {
  const std::size_t length = bytes.size() - std::min(bytes.size(), sizeof(std::uint64_t));
  const std::string_view contents = bytes.substr(0, length);
  if (length == 0 || Archive::loading(bytes.substr(length)).agree(std::uint64_t{}) !=
                         MaskedCrc().add(contents).value())
    reject("the state is damaged or cut off");
  return Archive::loading(contents);
}

}  // namespace

/// A stored format: see docs/reference/iterator-state.md.
struct ResumableIterator::Course {
  struct Stage {
    std::optional<ShuffleSeeds> seeds;
    OrderLog orders;
    std::optional<CachedBlocks> blocks;

    void transfer(Archive& archive) { archive(seeds, orders.runs, orders.next, blocks); }
  };

  std::uint64_t settled_seed = 0;
  std::uint64_t own_seed = 0;
  std::uint64_t given = 0;
  bool has_ended = false;
  std::map<std::uint64_t, Stage> stages;  // by site
  std::set<std::uint64_t> filled_at_start;

  void transfer(Archive& archive) {
    archive(settled_seed, own_seed, given, has_ended, stages, filled_at_start);
  }
};

ResumableIterator::ResumableIterator(const Dataset& dataset, std::uint64_t seed)
    : scope_(std::make_shared<RandomScope>(seed)), memories_(memories_of(dataset, histories_)) {
  scope_->strand.emplace(unpredictable_seed());
  for (const StageMemory& memory : memories_) {
    scope_->order_logs[&memory.history->orders_drawn] = {};
    if (memory.history->blocks()) filled_at_start_.insert(memory.site);
  }
  root_ = std::make_unique<RootIterator>(dataset, scope_);
}

ResumableIterator::ResumableIterator(const Dataset& dataset, const IteratorState& state,
                                     const ShouldCancel& should_cancel)
    : memories_(memories_of(dataset, histories_)) {
  const auto course = open_state(state.course).agree(Course());
  std::optional<Archive> snapshot;
  if (state.snapshot) snapshot = open_state(*state.snapshot);
  scope_ = std::make_shared<RandomScope>(course.settled_seed);
  scope_->strand.emplace(course.own_seed);
  filled_at_start_ = course.filled_at_start;
  given_ = course.given;
  follow(course, !snapshot && !course.has_ended);
  if (course.has_ended) return;
  root_ = std::make_unique<RootIterator>(dataset, scope_);
  root_->work_on(should_cancel, [&](Iterator& last, Cancellation& cancellation) {
    if (!snapshot) return last.pass_over(static_cast<std::int64_t>(given_), cancellation);
    snapshot->cancellation = &cancellation;
    transfer_snapshot(*snapshot);
  });
  if (snapshot) follow(course, false);  // making the stages has drawn orders
}

void ResumableIterator::follow(const Course& course, bool is_from_start) {
  for (const StageMemory& memory : memories_) {
    const auto found = course.stages.find(memory.site);
    if (found == course.stages.end()) continue;  // the passes left it out there
    const Course::Stage& stage = found->second;
    StageHistory& history = *memory.history;
    if (stage.seeds) history.set_seeds(*stage.seeds);
    history.orders_drawn = stage.orders.next.value_or(0);
    OrderLog& log = scope_->order_logs[&history.orders_drawn] = stage.orders;
    for (const auto& [first, length] : log.runs) log.unread += is_from_start ? length : 0;
    const bool is_empty = is_from_start && !filled_at_start_.contains(memory.site);
    memory.restore_blocks(is_empty ? std::nullopt : stage.blocks);
  }
}

bool ResumableIterator::has_more(std::string_view course) {
  return !open_state(course).agree(Course()).has_ended;
}

bool ResumableIterator::next(Components& element, const ShouldCancel& should_cancel) try {
  if (!root_ || !root_->next(element, should_cancel)) return false;
  ++given_;
  return true;
} catch (const Error& error) {
  if (belongs_to_element(error)) ++given_;
  throw;
}

ResumableIterator::Course ResumableIterator::course() {
  Course course{scope_->seed.value(), scope_->strand.value().key, given_, !root_, {},
                filled_at_start_};
  for (const StageMemory& memory : memories_) {
    // From here on the orders to come are this iterator's, whichever others are made.
    OrderLog& log = scope_->order_logs[&memory.history->orders_drawn];
    if (!log.next) log.next = memory.history->orders_drawn.load();
    course.stages[memory.site] = {memory.history->seeds(), log, memory.kept_blocks()};
  }
  return course;
}

IteratorState ResumableIterator::state(const ShouldCancel& should_cancel) {
  IteratorState state;
  const auto take_snapshot = [&](Iterator& last, Cancellation& cancellation) {
    Archive pause = Archive::pausing();
    pause.cancellation = &cancellation;
    pause(last);
    Archive archive = Archive::saving(state.snapshot.emplace());
    archive.cancellation = &cancellation;
    try {
      transfer_snapshot(archive);
      seal_state(*state.snapshot);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnimplemented) throw;
      state.snapshot.reset();
    }
  };
  if (root_) root_->work_on(should_cancel, take_snapshot);
  Archive::saving(state.course).agree(course());
  seal_state(state.course);
  return state;
}

/// The streams come last, since making a stage again may draw from them.
void ResumableIterator::transfer_snapshot(Archive& archive) {
  archive.histories = histories_;
  archive(root_->last_stage());
  for (StreamPositions* positions : {&scope_->positions, &scope_->strand.value().positions})
    positions->reset(archive.agree(positions->table()));
}

}  // namespace headrace
