#include <cstdio>

#include "core/elements.h"
#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/forwarder.h"
#include "datasets/kernels.h"
#include "datasets/stages/dealing_stage.h"

// The stages that leave elements or errors out, without looking at them.
namespace headrace {
namespace {

/// Elements to be read and dropped. As in TensorFlow, an error among them starts the count anew.
class Gap {
 public:
  void start(std::int64_t length, std::int64_t passed = 0) {
    length_ = length;
    passed_ = passed;
  }

  /// Returns false if the input ends first.
  bool cross(Iterator& input, Cancellation& cancellation) {
    constexpr std::int64_t kFewRows = 4;
    try {
      while (passed_ < length_) {
        const std::int64_t left = length_ - passed_;
        const bool by_block = left >= kFewRows && input.has_blocks();
        const std::int64_t rows =
            Demand{dropped_, by_block ? left : 0, cancellation}.pass_to(input);
        if (rows == 0) return false;
        passed_ += rows;
        cancellation.check(kElementNs * rows);
      }
    } catch (const Error& error) {
      if (belongs_to_element(error)) passed_ = 0;
      throw;
    }
    return true;
  }

  void transfer(Archive& archive) { archive(length_, passed_); }

 private:
  std::int64_t length_ = 0;
  std::int64_t passed_ = 0;
  Components dropped_;
};

class Skip final : public Forwarder {
 public:
  Skip(std::unique_ptr<Iterator> input, std::int64_t count)
      : input_(std::move(input)), count_(count) {
    gap_.start(count_);
  }
  bool has_blocks() const override { return input_->has_blocks(); }

 private:
  std::int64_t forward(const Demand& demand) override {
    return gap_.cross(*input_, demand.cancellation) ? demand.pass_to(*input_) : 0;
  }
  void restart() override {
    input_->rewind();
    gap_.start(count_);
  }
  void transfer_own(Archive& archive) override { archive(*input_, gap_); }

  std::unique_ptr<Iterator> input_;
  std::int64_t count_;
  Gap gap_;
};

Tensor every_nth_row(const Tensor& block, std::int64_t step, std::int64_t rows) {
  Shape shape = block.shape();
  const std::int64_t width = block.size() / std::exchange(shape[0], rows);
  Tensor result(block.dtype(), shape);
  gather_strided(block.dtype(), block.data(), {rows, width}, {step * width, 1}, 0, result.size(),
                 result.mutable_data());
  return result;
}

class Shard final : public Iterator {
 public:
  Shard(std::unique_ptr<Iterator> input, std::int64_t count, std::int64_t index,
        bool needs_all_shards)
      : input_(std::move(input)), count_(count), index_(index), needs_all_(needs_all_shards) {
    gap_.start(index_);
  }
  bool has_blocks() const override { return !needs_all_ && input_->has_blocks(); }

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    if (!gap_.cross(*input_, cancellation) || !input_->next(element, cancellation)) return false;
    gap_.start(count_ - 1);
    if (needs_all_ && !std::exchange(is_checked_, true)) check_later_shards(cancellation);
    return true;
  }
  std::int64_t read_block(Components& block, std::int64_t most,
                          Cancellation& cancellation) override {
    if (!has_blocks()) return Iterator::read_block(block, most, cancellation);
    if (!gap_.cross(*input_, cancellation)) return 0;
    const std::int64_t steps = std::min(most - 1, kMostBlockBytes / count_);
    const std::int64_t read = input_->next_block(all_shards_, 1 + steps * count_, cancellation);
    if (read == 0) return 0;
    const std::int64_t rows = 1 + (read - 1) / count_;
    gap_.start(count_ - 1, (read - 1) % count_);
    block.resize(all_shards_.size());
    for (std::size_t i = 0; i < block.size(); ++i)
      block[i] = every_nth_row(all_shards_[i], count_, rows);
    return rows;
  }
  void restart() override {
    input_->rewind();
    gap_.start(index_);
    is_checked_ = false;
  }
  void transfer_own(Archive& archive) override { archive(*input_, gap_, is_checked_); }

  void check_later_shards(Cancellation& cancellation) {
    gap_.start(count_ - 1 - index_);
    if (!gap_.cross(*input_, cancellation))
      reject("there are too few elements to give each of {} shards one", count_);
    gap_.start(index_);
  }

  std::unique_ptr<Iterator> input_;
  std::int64_t count_;
  std::int64_t index_;
  bool needs_all_;
  bool is_checked_ = false;
  Gap gap_;
  Components all_shards_;
};

class IgnoreErrors final : public Forwarder {
 public:
  IgnoreErrors(std::unique_ptr<Iterator> input, bool warns)
      : input_(std::move(input)), warns_(warns) {}
  bool has_blocks() const override { return input_->has_blocks(); }

 private:
  std::int64_t forward(const Demand& demand) override {
    constexpr std::int64_t kErrorNs = 5'000;
    for (;; demand.cancellation.check(kErrorNs)) {
      try {
        return demand.pass_to(*input_);
      } catch (const Error& error) {
        if (!belongs_to_element(error)) throw;
        if (warns_) fmt::print(stderr, "warning: ignored an error: {}\n", error.what());
      }
    }
  }
  void restart() override { input_->rewind(); }
  void transfer_own(Archive& archive) override { archive(*input_); }

  std::unique_ptr<Iterator> input_;
  bool warns_;
};

Dataset skip_dataset(const KernelContext& context) {
  const std::int64_t count = context.input(1).item<std::int64_t>();
  return count < 0 ? make_source<Nothing>() : make_stage<Skip>(context, true, count);
}

DatasetKernel make_shard(const KernelSetup& setup) {
  return [needs_all = setup.node.attr<bool>("require_non_empty"),
          dealing = dealing_of(setup.node)](const KernelContext& context) {
    const std::int64_t count = context.input(1).item<std::int64_t>();
    const std::int64_t index = context.input(2).item<std::int64_t>();
    if (count <= 0) reject("the number of shards must be positive, not {}", count);
    if (index < 0 || index >= count)
      reject("the shard's index must be from 0 to {}, not {}", count - 1, index);
    if (dealing) return dealt_dataset(context, count, index, *dealing);
    return make_stage<Shard>(context, true, count, index, needs_all);
  };
}

DatasetKernel make_ignore_errors(const KernelSetup& setup) {
  return [warns = setup.node.attr<bool>("log_warning")](const KernelContext& context) {
    return make_stage<IgnoreErrors>(context, false, warns);
  };
}

}  // namespace

void add_skipping_kernels(Device& device) {
  add_simple_dataset(device, "SkipDataset", skip_dataset);
  add_dataset(device, "ShardDataset", make_shard);
  for (const char* op : {"IgnoreErrorsDataset", "ExperimentalIgnoreErrorsDataset"})
    add_dataset(device, op, make_ignore_errors);
}

}  // namespace headrace
