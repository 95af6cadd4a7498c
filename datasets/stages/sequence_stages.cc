#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/forwarder.h"
#include "datasets/kernels.h"
#include "ops/data/dataset_attrs.h"

// The stages that count elements, and call no function.
namespace headrace {
namespace {

/// A negative count is for ever.
class Repeat final : public Iterator {
 public:
  /// TensorFlow starts one epoch more than it reads, and a shuffle draws an order for that.
  Repeat(std::unique_ptr<Iterator> input, std::int64_t count, bool starts_one_more,
         std::int64_t most_empty_epochs = 1)
      : input_(std::move(input)),
        count_(count),
        starts_one_more_(starts_one_more),
        most_empty_epochs_(most_empty_epochs) {}
  bool has_blocks() const override { return input_->has_blocks(); }

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    return advance(cancellation, [&] { return std::int64_t{input_->next(element, cancellation)}; });
  }
  std::int64_t read_block(Components& block, std::int64_t most,
                          Cancellation& cancellation) override {
    if (has_short_epochs_) return Iterator::read_block(block, most, cancellation);
    return advance(cancellation, [&] { return input_->next_block(block, most, cancellation); });
  }
  void restart() override {
    input_->rewind();
    epoch_ = empty_epochs_ = 0;
    is_fresh_ = true;
  }
  void transfer_own(Archive& archive) override {
    archive(*input_, epoch_, empty_epochs_, is_fresh_);
  }

  template <class Pull>
  std::int64_t advance(Cancellation& cancellation, const Pull& pull) {
    constexpr std::int64_t kShortEpoch = 16;  // below this, blocks should span epochs
    while (epoch_ != count_) {
      const bool was_fresh = std::exchange(is_fresh_, false);
      const std::int64_t rows = pull();
      epoch_rows_ += rows;
      if (rows > 0) return rows;
      // An endless repeat of nothing is nothing.
      empty_epochs_ = was_fresh ? empty_epochs_ + 1 : 0;
      epoch_ = empty_epochs_ >= most_empty_epochs_ && count_ < 0 ? count_ : epoch_ + 1;
      if (was_fresh) cancellation.check(kElementNs);
      has_short_epochs_ = std::exchange(epoch_rows_, 0) < kShortEpoch;
      if (epoch_ != count_ || starts_one_more_) input_->rewind();
      is_fresh_ = true;
    }
    return 0;
  }

  std::unique_ptr<Iterator> input_;
  std::int64_t count_;
  bool starts_one_more_;
  std::int64_t most_empty_epochs_;
  std::int64_t epoch_ = 0;
  std::int64_t empty_epochs_ = 0;  // in a row
  std::int64_t epoch_rows_ = 0;
  bool is_fresh_ = true;  // nothing has been asked of this epoch
  bool has_short_epochs_ = false;
};

/// A negative count is all.
class Take final : public Iterator {
 public:
  Take(std::unique_ptr<Iterator> input, std::int64_t count)
      : input_(std::move(input)), count_(count) {}
  bool has_blocks() const override { return input_->has_blocks(); }

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    if (taken_ == count_ || !input_->next(element, cancellation)) return false;
    ++taken_;
    return true;
  }
  std::int64_t read_block(Components& block, std::int64_t most,
                          Cancellation& cancellation) override {
    if (count_ >= 0) most = std::min(most, count_ - taken_);
    const std::int64_t rows = most == 0 ? 0 : input_->next_block(block, most, cancellation);
    taken_ += rows;
    return rows;
  }
  void restart() override {
    input_->rewind();
    taken_ = 0;
  }
  void transfer_own(Archive& archive) override { archive(*input_, taken_); }

  std::unique_ptr<Iterator> input_;
  std::int64_t count_;
  std::int64_t taken_ = 0;
};

/// A count of -1 is for ever.
class AssertCardinality final : public Forwarder {
 public:
  AssertCardinality(std::unique_ptr<Iterator> input, std::int64_t count)
      : input_(std::move(input)), count_(count) {}
  bool has_blocks() const override { return input_->has_blocks(); }

 private:
  std::int64_t forward(const Demand& demand) override {
    const std::int64_t left = count_ < 0 ? kNoLimit : count_ - seen_;
    const std::int64_t rows = demand.pass_to(*input_, std::max<std::int64_t>(left, 1));
    seen_ += rows;
    if (rows > 0 ? rows <= left : left == 0) return rows;
    fail(ErrorCode::kFailedPrecondition,
         "the dataset was asserted to have {} elements, but has {}{}",
         count_ < 0 ? "endless" : std::to_string(count_), rows > 0 ? "at least " : "", seen_);
  }
  void restart() override {
    input_->rewind();
    seen_ = 0;
  }
  void transfer_own(Archive& archive) override { archive(*input_, seen_); }

  std::unique_ptr<Iterator> input_;
  std::int64_t count_;
  std::int64_t seen_ = 0;
};

std::int64_t count_argument(const KernelContext& context) {
  return std::max<std::int64_t>(context.input(1).item<std::int64_t>(), -1);
}

DatasetKernel make_repeat(const KernelSetup& setup) {
  const bool follows_shuffle = setup.node.attrs.contains(kRepeatsShuffleAttr);
  return [follows_shuffle, most_empty = most_empty_epochs(setup.node),
          is_fused = follows_shuffle && setup.node.attr<bool>(kRepeatsShuffleAttr)](
             const KernelContext& context) -> Dataset {
    const std::int64_t count = count_argument(context);
    const std::shared_ptr<const Dataset> input = dataset_of(context.input(0));
    if (count == 0) return make_source<Nothing>();
    const auto iterate = [=] {
      if (auto fused = is_fused ? input->iterate_repeated(count) : nullptr)
        return std::make_unique<Repeat>(std::move(fused), 1, false);
      return std::make_unique<Repeat>(input->iterate(), count,
                                      count > 1 && input->facts().is_random && !follows_shuffle,
                                      most_empty);
    };
    return {iterate, true, std::span(&input, 1)};
  };
}

Dataset take_dataset(const KernelContext& context) {
  const std::int64_t count = count_argument(context);
  return count == 0 ? make_source<Nothing>() : make_stage<Take>(context, true, count);
}

}  // namespace

void add_sequence_kernels(Device& device) {
  add_dataset(device, "RepeatDataset", make_repeat);
  add_simple_dataset(device, "TakeDataset", take_dataset);
  add_simple_dataset(device, "AssertCardinalityDataset", [](const KernelContext& context) {
    return make_stage<AssertCardinality>(context, true, count_argument(context));
  });
  for (const char* op :
       {"OptionsDataset", "ModelDataset", "FinalizeDataset", "OptimizeDataset", "OptimizeDatasetV2",
        "PrivateThreadPoolDataset", "ExperimentalPrivateThreadPoolDataset",
        "MaxIntraOpParallelismDataset", "ExperimentalMaxIntraOpParallelismDataset"}) {
    device.add_simple(op, [](KernelContext& context) { context.set_output(0, context.input(0)); });
  }
}

}  // namespace headrace
