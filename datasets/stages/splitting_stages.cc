#include <optional>

#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/forwarder.h"
#include "datasets/kernels.h"

// The stages that cut batches apart.
namespace headrace {
namespace {

/// The rows of an input's batches.
class BatchRows {
 public:
  BatchRows(std::unique_ptr<Iterator> input, std::string label)
      : input_(std::move(input)), label_(std::move(label)) {}

  BlockCursor& cursor() { return cursor_; }

  /// Starts on the next batch, if there is one.
  bool open_next(Cancellation& cancellation) {
    Components& batch = cursor_.block();
    if (!input_->next(batch, cancellation)) return false;
    if (batch.empty()) reject("{}: an element has no components", label_);
    for (const Tensor& part : batch) {
      if (part.rank() == 0) reject("{}: a scalar is not a batch", label_);
      if (part.shape()[0] == batch[0].shape()[0]) continue;
      reject("{}: shapes {} and {} differ in their first dimension", label_,
             to_string(batch[0].shape()), to_string(part.shape()));
    }
    cursor_.start(batch[0].shape()[0]);
    return true;
  }
  /// Moves on to a batch that has a row left, if there is one.
  bool find_row(Cancellation& cancellation) {
    while (cursor_.rows_left() == 0) {
      cancellation.check(kElementNs);
      if (!open_next(cancellation)) return false;
    }
    return true;
  }
  void rewind() {
    input_->rewind();
    cursor_.start(0);
  }
  void transfer(Archive& archive) { archive(*input_, cursor_); }

 private:
  std::unique_ptr<Iterator> input_;
  std::string label_;
  BlockCursor cursor_;
};

class Unbatch final : public Forwarder {
 public:
  Unbatch(std::unique_ptr<Iterator> input, std::string label)
      : rows_(std::move(input), std::move(label)) {}
  bool has_blocks() const override { return true; }

 private:
  std::int64_t forward(const Demand& demand) override {
    return rows_.find_row(demand.cancellation) ? demand.pass_to(rows_.cursor()) : 0;
  }
  void restart() override { rows_.rewind(); }
  void transfer_own(Archive& archive) override { archive(rows_); }

  BatchRows rows_;
};

Tensor empty_batch(const Type& type) {
  Shape shape = type.shape.rank() > 0 ? type.shape : Shape{0};
  for (std::int64_t& dim : shape) dim = std::max<std::int64_t>(dim, 0);
  shape[0] = 0;
  return {type.dtype, shape};
}

/// Cuts each batch into `count` pieces of its size divided by `count`, rounded up, while rows last.
class SplitBatches final : public Iterator {
 public:
  SplitBatches(std::unique_ptr<Iterator> input, std::int64_t count, std::string label)
      : rows_(std::move(input), std::move(label)), count_(count) {}

 private:
  bool read(Components& piece, Cancellation& cancellation) override {
    BlockCursor& cursor = rows_.cursor();
    if (pieces_left_ == 0) {
      if (!rows_.open_next(cancellation)) return false;
      pieces_left_ = count_;
      piece_size_ = 1 + (cursor.rows_left() - 1) / count_;
      empty_ = cursor.block();
      for (Tensor& part : empty_) part = empty_batch(Type::of(part));
    }
    --pieces_left_;
    if (cursor.rows_left() > 0) {
      cursor.take_block(piece, piece_size_);
      for (Tensor& part : piece) part = part.owned();
    } else {
      piece = empty_;
    }
    return true;
  }
  void restart() override {
    rows_.rewind();
    pieces_left_ = 0;
  }
  void transfer_own(Archive& archive) override {
    archive(rows_, pieces_left_, piece_size_, empty_);
  }

  BatchRows rows_;
  std::int64_t count_;
  std::int64_t pieces_left_ = 0;
  std::int64_t piece_size_ = 0;
  Components empty_;  // a piece for which no rows are left
};

/// Regroups rows into batches of each of `sizes` in turn.
class Rebatch final : public Iterator {
 public:
  Rebatch(std::unique_ptr<Iterator> input, std::vector<std::int64_t> sizes, bool drops_remainder,
          Components empty, const std::string& label)
      : rows_(std::move(input), label),
        sizes_(std::move(sizes)),
        drops_remainder_(drops_remainder),
        empty_(std::move(empty)),
        label_(label) {}

 private:
  bool read(Components& batch, Cancellation& cancellation) override {
    if (has_ended_) return false;
    const std::int64_t size = sizes_[turn_];
    gather(size, cancellation);
    turn_ = (turn_ + 1) % sizes_.size();
    const std::int64_t rows = std::exchange(count_, 0);
    has_ended_ = rows < size;
    if (has_ended_ && (rows == 0 || drops_remainder_)) return false;
    if (size == 0) {
      batch = empty_;
      return true;
    }
    if (builder_->rows() < rows) reject("{}: cannot batch {}", label_, builder_->mismatch());
    builder_->finish();
    batch.swap(batch_);
    return true;
  }
  void restart() override {
    rows_.rewind();
    turn_ = 0;
    count_ = 0;
    has_ended_ = false;
  }
  void transfer_own(Archive& archive) override {
    if (count_ > 0 && archive.is_saving())
      fail(ErrorCode::kUnimplemented, "a cancelled call has left part of a batch");
    archive(rows_, turn_, has_ended_);
  }

  void gather(std::int64_t size, Cancellation& cancellation) {
    if (count_ == 0) builder_.emplace(batch_, size);
    try {
      while (count_ < size && rows_.find_row(cancellation)) {
        const std::int64_t rows = rows_.cursor().take_block(part_, size - count_);
        builder_->add_block(part_, rows);
        count_ += rows;
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kCancelled) count_ = 0;
      throw;
    }
  }

  BatchRows rows_;
  std::vector<std::int64_t> sizes_;
  bool drops_remainder_;
  Components empty_;
  std::string label_;
  std::size_t turn_ = 0;
  std::int64_t count_ = 0;  // rows read for this batch, those of a wrong shape included
  bool has_ended_ = false;
  Components part_;
  Components batch_;
  std::optional<BlockBuilder> builder_;
};

DatasetKernel make_unbatch(const KernelSetup& setup) {
  return [label = setup.node.describe()](const KernelContext& context) {
    return make_stage<Unbatch>(context, false, label);
  };
}

DatasetKernel make_split_batches(const KernelSetup& setup) {
  return [label = setup.node.describe()](const KernelContext& context) {
    const std::int64_t count = context.input(1).item<std::int64_t>();
    if (count <= 0) reject("the number of replicas must be positive, not {}", count);
    return make_stage<SplitBatches>(context, true, count, label);
  };
}

/// A batch of no rows, as the node declares them. Has no components if it declares none.
Components declared_empty_batch(const Node& node) {
  const DeclaredElement declared(node);
  Components batch(declared.types().size());
  std::ranges::transform(declared.types(), batch.begin(), empty_batch);
  return batch;
}

DatasetKernel make_rebatch(const KernelSetup& setup) {
  return [empty = declared_empty_batch(setup.node),
          label = setup.node.describe()](const KernelContext& context) {
    const Tensor& given = context.input(1);
    if (given.rank() > 1 || given.size() == 0) {
      reject("the batch sizes must be a scalar or a vector of one or more, not of shape {}",
             to_string(given.shape()));
    }
    const auto sizes = given.values<std::int64_t>();
    const std::int64_t least = std::ranges::min(sizes);
    if (least < 0) reject("a batch size cannot be {}", least);
    if (least == 0 && empty.empty())
      reject("a batch size of 0 needs output_types and output_shapes");
    return make_stage<Rebatch>(context, false, std::vector(sizes.begin(), sizes.end()),
                               context.input(2).item<bool>(), empty, label);
  };
}

}  // namespace

void add_splitting_kernels(Device& device) {
  for (const std::string prefix : {"", "Experimental"}) {
    add_dataset(device, prefix + "UnbatchDataset", make_unbatch);
    add_dataset(device, prefix + "RebatchDataset", make_split_batches);
  }
  add_dataset(device, "RebatchDatasetV2", make_rebatch);
}

}  // namespace headrace
