#include "core/elements.h"
#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"

// The stages that count and group elements, and call no function.
namespace headrace {
namespace {

constexpr std::int64_t kElementNs = 30;

/// A negative count is for ever.
class Repeat final : public Iterator {
 public:
  Repeat(std::unique_ptr<Iterator> input, std::int64_t count)
      : input_(std::move(input)), count_(count) {}

  bool next(Components& element, Cancellation& cancellation) override {
    for (; epoch_ != count_; ++epoch_) {
      const bool was_fresh = std::exchange(is_fresh_, false);
      if (input_->next(element, cancellation)) return true;
      // An endless repeat of nothing is nothing.
      if (was_fresh && count_ < 0) epoch_ = count_ - 1;
      if (was_fresh) cancellation.check(kElementNs);
      input_->rewind();
      is_fresh_ = true;
    }
    return false;
  }
  void rewind() override {
    input_->rewind();
    epoch_ = 0;
    is_fresh_ = true;
  }

 private:
  std::unique_ptr<Iterator> input_;
  std::int64_t count_;
  std::int64_t epoch_ = 0;
  bool is_fresh_ = true;  // nothing has been asked of this epoch
};

/// A negative count is all.
class Take final : public Iterator {
 public:
  Take(std::unique_ptr<Iterator> input, std::int64_t count)
      : input_(std::move(input)), count_(count) {}

  bool next(Components& element, Cancellation& cancellation) override {
    if (taken_ == count_ || !input_->next(element, cancellation)) return false;
    ++taken_;
    return true;
  }
  void rewind() override {
    input_->rewind();
    taken_ = 0;
  }

 private:
  std::unique_ptr<Iterator> input_;
  std::int64_t count_;
  std::int64_t taken_ = 0;
};

/// A copy of the first `rows` rows of `batch`, with room for `capacity`.
Tensor resized(const Tensor& batch, std::int64_t rows, std::int64_t capacity) {
  Shape shape = batch.shape();
  const std::int64_t row_size = batch.size() / std::exchange(shape[0], capacity);
  Tensor result(batch.dtype(), shape);
  copy_elements(batch.dtype(), batch.data(), result.mutable_data(), rows * row_size);
  return result;
}

class Batch final : public Iterator {
 public:
  Batch(std::unique_ptr<Iterator> input, std::int64_t size, bool drops_remainder, std::string label)
      : input_(std::move(input)),
        size_(size),
        drops_remainder_(drops_remainder),
        label_(std::move(label)) {}

  bool next(Components& batch, Cancellation& cancellation) override {
    std::int64_t rows = 0;
    std::string mismatch;  // raised once the batch has been read, as TensorFlow does
    for (; rows < size_ && input_->next(element_, cancellation); ++rows) {
      cancellation.check(kElementNs);
      if (rows == 0) begin(batch);
      if (mismatch.empty()) mismatch = append(batch, rows);
    }
    if (rows == 0 || (rows < size_ && drops_remainder_)) return false;
    if (!mismatch.empty()) reject("{}: {}", label_, mismatch);
    for (Tensor& component : batch) {
      if (component.shape()[0] != rows) component = resized(component, rows, rows);
    }
    return true;
  }
  void rewind() override { input_->rewind(); }

 private:
  void begin(Components& batch) const {
    // People ask for a huge batch to get everything, so room past this is made as it is needed.
    constexpr std::size_t kFirstBytes = std::size_t{256} << 20;
    batch.resize(element_.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const auto room = static_cast<std::int64_t>(1 + kFirstBytes / (1 + element_[i].byte_size()));
      Shape shape = element_[i].shape();
      shape.insert(0, std::min(size_, room));
      batch[i].reset(element_[i].dtype(), shape);
    }
  }

  /// Returns what is wrong with the element, if anything.
  std::string append(Components& batch, std::int64_t row) const {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Tensor& value = element_[i];
      if (!std::ranges::equal(value.shape(), std::span(batch[i].shape()).subspan(1))) {
        Shape first = batch[i].shape();
        first.erase(0);
        return fmt::format("cannot batch shapes {} and {}", to_string(first),
                           to_string(value.shape()));
      }
      if (row == batch[i].shape()[0]) batch[i] = resized(batch[i], row, std::min(size_, 2 * row));
      copy_elements(value.dtype(), value.data(),
                    element_at(batch[i].mutable_data(), value.dtype(), row * value.size()),
                    value.size());
    }
    return {};
  }

  std::unique_ptr<Iterator> input_;
  std::int64_t size_;
  bool drops_remainder_;
  std::string label_;
  Components element_;
};

template <class Stage>
void counted_stage(KernelContext& context) {
  output_stage<Stage>(context, std::max<std::int64_t>(context.input(1).item<std::int64_t>(), -1));
}

Kernel make_batch(const KernelSetup& setup) {
  return [label = setup.node.describe()](KernelContext& context) {
    const std::int64_t size = context.input(1).item<std::int64_t>();
    if (size <= 0) reject("the batch size must be positive, not {}", size);
    output_stage<Batch>(context, size, context.input_count() > 2 && context.input(2).item<bool>(),
                        label);
  };
}

}  // namespace

void add_sequence_kernels(Device& device) {
  device.add_simple("RepeatDataset", counted_stage<Repeat>);
  device.add_simple("TakeDataset", counted_stage<Take>);
  for (const char* op : {"BatchDataset", "BatchDatasetV2"}) device.add(op, make_batch);
  for (const char* op : {"OptionsDataset", "ModelDataset", "FinalizeDataset", "OptimizeDataset",
                         "OptimizeDatasetV2"}) {
    device.add_simple(op, [](KernelContext& context) { context.set_output(0, context.input(0)); });
  }
}

}  // namespace headrace
