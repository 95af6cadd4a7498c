#include "datasets/stages/dealing_stage.h"

#include "core/block_pool.h"
#include "core/fail.h"
#include "datasets/forwarder.h"

namespace headrace {
namespace {

class Dealer final : public Forwarder {
 public:
  Dealer(std::unique_ptr<Iterator> input, std::int64_t count, std::int64_t index, Dealing dealing)
      : input_(std::move(input)),
        dealing_(dealing),
        round_(count * dealing.run),
        own_start_(index * dealing.run) {}
  bool has_blocks() const override { return input_->has_blocks(); }

 private:
  std::int64_t forward(const Demand& demand) override {
    constexpr std::int64_t kLongRun = 64;
    const bool sifts = dealing_.run < kLongRun && demand.most_rows > dealing_.run && has_blocks();
    for (;;) {
      const std::int64_t start = position_;
      const bool is_own = is_in_own_run(start);
      const std::int64_t rows = sifts ? read_rounds(demand)
                                : is_own
                                    ? demand.pass_to(*input_, own_start_ + dealing_.run - start)
                                    : drop_some(demand.cancellation);
      if (rows == 0) return end_epoch();
      position_ = (start + rows) % round_;
      if (const std::int64_t kept = sifts ? sift(demand.result, start, rows) : is_own ? rows : 0)
        return kept;
      demand.cancellation.check(kElementNs * rows);
    }
  }
  void restart() override {
    input_->rewind();
    if (!dealing_.keeps_turn) position_ = 0;
  }
  void transfer_own(Archive& archive) override { archive(*input_, position_); }

  bool is_in_own_run(std::int64_t position) const {
    return position >= own_start_ && position < own_start_ + dealing_.run;
  }

  std::int64_t drop_some(Cancellation& cancellation) {
    const std::int64_t gap = (own_start_ + round_ - position_) % round_;
    return Demand{dropped_, has_blocks() ? gap : 0, cancellation}.pass_to(*input_);
  }

  std::int64_t read_rounds(const Demand& demand) {
    const std::int64_t rounds =
        std::min(demand.most_rows / dealing_.run, 1 + kMostBlockBytes / round_);
    return input_->next_block(demand.result, std::min(rounds * round_, kMostBlockBytes),
                              demand.cancellation);
  }

  std::int64_t sift(Components& block, std::int64_t position, std::int64_t rows) const {
    const Scratch<bool> mask(rows);
    for (bool& keeps : std::span(mask.data(), rows)) {
      keeps = is_in_own_run(position);
      position = position + 1 == round_ ? 0 : position + 1;
    }
    return keep_rows(block, std::span(mask.data(), rows));
  }

  std::int64_t end_epoch() {
    const std::int64_t begun = position_ % dealing_.batch;
    position_ = (position_ - begun + (begun >= dealing_.least_batch ? dealing_.batch : 0)) % round_;
    return 0;
  }

  std::unique_ptr<Iterator> input_;
  Dealing dealing_;
  std::int64_t round_;  // one run for each shard
  std::int64_t own_start_;
  std::int64_t position_ = 0;  // in the round
  Components dropped_;
};

}  // namespace

Dataset dealt_dataset(const KernelContext& context, std::int64_t count, std::int64_t index,
                      const Dealing& dealing) {
  if (dealing.run > Dealing::kLongestRound / count)
    reject("{} shards cannot take turns in runs of {} elements", count, dealing.run);
  return make_stage<Dealer>(context, true, count, index, dealing);
}

}  // namespace headrace
