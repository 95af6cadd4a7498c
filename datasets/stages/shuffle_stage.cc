#include <deque>

#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/element_store.h"
#include "datasets/forwarder.h"
#include "datasets/kernels.h"
#include "datasets/stages/shuffle_orders.h"

namespace headrace {
namespace {

struct ShuffleSettings {
  std::int64_t buffer_size;  // kNoLimit for a whole epoch
  std::int64_t epochs;       // -1 is for ever
  std::shared_ptr<const ShuffleOrders> orders;
};

/// Elements wait in a queue. Each draw picks one of the first `buffer_size` of the oldest epoch,
/// and the queue's first takes its place. Rows that a block brought early wait behind those.
class Shuffle final : public Iterator {
 public:
  Shuffle(std::shared_ptr<const Dataset> source, ShuffleSettings settings)
      : source_(std::move(source)),
        settings_(std::move(settings)),
        random_(settings_.orders->next()) {
    // Starting a random input draws an order, which TensorFlow puts off until the first element.
    if (!source_->facts().is_random) start_input();
  }
  /// Before its input is there, it says yes: asking for blocks is never wrong, only slower.
  bool has_blocks() const override { return !input_ || input_->has_blocks(); }

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    if (!fill(cancellation)) return false;
    store_.take_element(draw(1)[0], element);
    return true;
  }
  std::int64_t read_block(Components& block, std::int64_t most,
                          Cancellation& cancellation) override {
    is_asked_for_blocks_ = true;
    if (!fill(cancellation)) return 0;
    if (!store_.is_in_columns()) {
      const bool may_stack = source_->is_prompt() && settings_.epochs == 1;
      return stack_elements(block, may_stack ? most : 1, cancellation);
    }
    most = std::min({most, block_rows_, oldest_epoch_size()});
    if (is_reading()) most = std::min(most, queued() - settings_.buffer_size + 1);
    store_.take_block(draw(most), block);
    return most;
  }
  void restart() override {
    random_ = settings_.orders->next();
    store_.clear();
    queue_.clear();
    ended_epochs_.clear();
    front_ = epochs_read_ = 0;
    has_had_element_ = false;
    is_between_epochs_ = true;
  }
  void transfer_own(Archive& archive) override {
    archive(random_, ended_epochs_, epochs_read_, block_rows_, has_had_element_,
            is_between_epochs_);
    store_.transfer(archive, queue_, front_);
    if (!archive.agree(input_ != nullptr)) return;
    if (!input_) input_ = source_->iterate();
    archive(*input_);
  }
  void start_input() {
    if (input_) input_->rewind();
    if (!input_) input_ = source_->iterate();
    is_between_epochs_ = false;
  }

  std::int64_t queued() const { return std::ssize(queue_) - front_; }
  std::int64_t oldest_epoch_size() const {
    return ended_epochs_.empty() ? queued() : ended_epochs_.front();
  }

  /// Whether room in the buffer would be filled.
  bool is_reading() const {
    constexpr std::size_t kMostEpochs = 3;  // as in TensorFlow, for a buffer larger than the data
    if (epochs_read_ == settings_.epochs) return false;
    const std::size_t most_epochs = settings_.buffer_size == kNoLimit ? 1 : kMostEpochs;
    return ended_epochs_.size() < most_epochs || queued() == 0;
  }

  /// Returns whether there is anything to draw.
  bool fill(Cancellation& cancellation) {
    for (;;) {
      while (queued() < settings_.buffer_size && is_reading()) {
        if (is_between_epochs_) start_input();
        const std::int64_t rows = read_input(cancellation);
        if (rows == 0) end_epoch();
        has_had_element_ |= rows > 0;
        cancellation.check(kElementNs * (1 + rows));
      }
      if (queued() == 0) return false;
      if (oldest_epoch_size() > 0) return true;
      ended_epochs_.pop_front();
      random_ = settings_.orders->next();
    }
  }

  std::int64_t read_input(Cancellation& cancellation) {
    constexpr std::int64_t kMostRows = 1024;
    const bool prefers_blocks =
        input_->has_blocks() || (is_asked_for_blocks_ && source_->is_prompt());
    if (!store_.is_in_columns() && (has_had_element_ || !prefers_blocks)) {
      if (!input_->next(part_, cancellation)) return 0;
      store_.add_element(part_, queue_);
      return 1;
    }
    const std::int64_t rows = input_->next_block(part_, block_rows_, cancellation);
    if (rows == 0) return 0;
    if (!has_had_element_)
      block_rows_ = std::min(kMostRows, 1 + kMostBlockBytes / (1 + bytes_held(part_) / rows));
    store_.add_block(part_, rows, queue_);
    return rows;
  }

  void end_epoch() {
    std::int64_t size = queued();
    for (const std::int64_t earlier : ended_epochs_) size -= earlier;
    if (has_had_element_) ended_epochs_.push_back(size);
    // An endless repeat of nothing is nothing.
    epochs_read_ = has_had_element_ || settings_.epochs > 0 ? epochs_read_ + 1 : settings_.epochs;
    is_between_epochs_ = true;
  }

  /// The slots of the next `count` elements, which are valid until the queue changes.
  ElementStore::Slots draw(std::int64_t count) {
    if (front_ > queued()) {
      queue_.erase(queue_.begin(), queue_.begin() + front_);
      front_ = 0;
    }
    const std::int64_t size = oldest_epoch_size();
    const std::span waiting = std::span(queue_).subspan(front_);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t choices = std::min(settings_.buffer_size, size - i);
      const std::uint32_t word = random_();
      const std::uint32_t choice =
          word < choices ? word : word % static_cast<std::uint32_t>(choices);
      std::swap(waiting[i], waiting[i + choice]);
    }
    front_ += count;
    if (!ended_epochs_.empty()) ended_epochs_.front() -= count;
    return waiting.first(count);
  }

  std::shared_ptr<const Dataset> source_;
  std::unique_ptr<Iterator> input_;
  ShuffleSettings settings_;
  PhiloxStream random_;
  ElementStore store_;
  std::vector<std::int64_t> queue_;  // of slots, from `front_` on
  std::int64_t front_ = 0;
  std::deque<std::int64_t> ended_epochs_;  // how many of each are still queued
  std::int64_t epochs_read_ = 0;
  std::int64_t block_rows_ = 1;  // how many elements of the first one's size make a block
  bool has_had_element_ = false;
  bool is_between_epochs_ = true;
  bool is_asked_for_blocks_ = false;
  Components part_;
};

DatasetKernel make_shuffle(const KernelSetup& setup) {
  return [orders_for = shuffle_orders_for(setup),
          repeats = setup.node.op.starts_with("ShuffleAndRepeat")](const KernelContext& context) {
    constexpr std::int64_t kWholeDataset = -2;
    const auto number = [&](int i) { return context.input(i).item<std::int64_t>(); };
    const std::int64_t size = number(1);
    if (size <= 0 && size != kWholeDataset)
      reject("the buffer size must be positive, or -2 for the whole dataset, not {}", size);
    const std::int64_t epochs = repeats ? number(4) : 1;
    if (epochs < -1) reject("the count must be -1 for ever, or 0 or more, not {}", epochs);
    const std::shared_ptr<const Dataset> input = dataset_of(context.input(0));
    const std::shared_ptr<const ShuffleOrders> orders = orders_for(context);
    const auto over = [input, size, orders](std::int64_t count) {
      return std::make_unique<Shuffle>(
          input, ShuffleSettings{size == kWholeDataset ? kNoLimit : size, count, orders});
    };
    Dataset shuffled([=] { return over(epochs); }, false, std::span(&input, 1));
    shuffled.history = orders->history();
    if (!repeats) shuffled.repeat_by(over);
    return shuffled;
  };
}

}  // namespace

void add_shuffle_kernels(Device& device) {
  for (const char* op : {"ShuffleDataset", "ShuffleDatasetV2", "ShuffleDatasetV3",
                         "ShuffleAndRepeatDataset", "ShuffleAndRepeatDatasetV2"}) {
    add_dataset(device, op, make_shuffle);
  }
}

}  // namespace headrace
