#include "datasets/stages/inner_iterator.h"

#include "core/fail.h"
#include "datasets/state/stage_memories.h"
#include "ops/runtime/random_streams.h"

namespace headrace {

DatasetMaker::DatasetMaker(const KernelSetup& setup, const FunctionRef& function)
    : closure{setup.functions.prepare(function), {}},
      site(site_of(setup.node)),
      is_repeatable(!reaches_node(function, setup.functions, uses_outside_state)) {}

std::shared_ptr<const DatasetMaker> DatasetMaker::capturing(Components captures) const {
  auto maker = std::make_shared<DatasetMaker>(*this);
  maker->closure.captures = std::move(captures);
  return maker;
}

InnerIterator::InnerIterator(std::shared_ptr<const DatasetMaker> maker, Outcome arguments,
                             StageTotals* stage)
    : maker_(std::move(maker)), arguments_(std::move(arguments)), stage_(stage) {
  RandomScope::split(maker_->site, strand_);
}

void InnerIterator::open(const ClosureCall& call, Cancellation& cancellation) {
  std::optional<StageTimer> timer;
  if (stage_) timer.emplace(stage_);
  const RandomScope::Entry entry(strand_);
  if (strand_) {
    strand_->positions.reset();
    path_ = RandomScope::current().path;
    positions_ = RandomScope::current().scope->positions.table();
  }
  try {
    if (arguments_.error) std::rethrow_exception(arguments_.error);
    const auto results = call(arguments_.element, cancellation);
    if (results.size() != 1)
      reject("the function must return one dataset, not {} values", results.size());
    dataset_ = dataset_of(*results[0]);
    inner_ = dataset_->iterate();
  } catch (const Error& error) {
    has_failed_ = error.code() != ErrorCode::kCancelled;
    throw;
  }
}

std::int64_t InnerIterator::forward(const Demand& demand) {
  if (!inner_ && !has_failed_) open(ClosureCall(maker_->closure), demand.cancellation);
  if (!inner_) return 0;
  if (!strand_) return demand.pass_to(*inner_);
  const RandomScope::Entry entry(strand_);
  return demand.pass_to(*inner_);
}

void InnerIterator::restart() {
  inner_.reset();
  has_failed_ = false;
}

void InnerIterator::transfer_own(Archive& archive) {
  archive(arguments_, has_failed_, path_, positions_);
  if (strand_) archive(strand_->key);
  if (!archive.agree(inner_ != nullptr)) return;
  if (archive.is_saving() && !maker_->is_repeatable)
    fail(ErrorCode::kUnimplemented, "the function might make another dataset the next time");
  RandomScope* scope = RandomScope::current().scope;
  const RandomScope::Entry entry({scope, path_, strand_ ? &*strand_ : nullptr});
  if (archive.is_loading()) {
    scope->positions.reset(positions_);
    open(ClosureCall(maker_->closure), *archive.cancellation);
  }
  const std::vector<StageMemory> memories = memories_of(*dataset_, archive.histories);
  for (const StageMemory& memory : memories) {
    auto blocks = archive.agree(memory.kept_blocks());
    if (archive.is_loading()) memory.restore_blocks(std::move(blocks));
  }
  archive(*inner_);
  // These come last, since making a stage again may draw from them.
  for (const StageMemory& memory : memories) {
    const std::uint64_t drawn = archive.agree(memory.history->orders_drawn.load());
    if (archive.is_loading()) memory.history->orders_drawn = drawn;
  }
  if (strand_) strand_->positions.reset(archive.agree(strand_->positions.table()));
}

}  // namespace headrace
