#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/forwarder.h"
#include "datasets/kernels.h"
#include "ops/runtime/random_scope.h"

// The stages that read several datasets.
namespace headrace {
namespace {

using DatasetList = std::vector<std::shared_ptr<const Dataset>>;

/// Every input moves on in each round, even past another's error or end, so that they stay in step.
class Zip final : public Iterator {
 public:
  explicit Zip(const DatasetList& inputs) : lanes_(inputs.size()) {
    for (std::size_t i = 0; i < inputs.size(); ++i) lanes_[i].input = inputs[i]->iterate();
  }
  bool has_blocks() const override {
    return std::ranges::all_of(lanes_, [](const Lane& lane) { return lane.input->has_blocks(); });
  }

 private:
  /// What an input has given and the consumer has not yet got.
  struct Lane {
    std::unique_ptr<Iterator> input;
    BlockCursor rows;
    Components part;
    bool has_element = false;  // in `part`
    bool has_ended = false;
    std::exception_ptr error;

    void fill(std::int64_t most_rows, Cancellation& cancellation) {
      if (has_element || has_ended || error || rows.rows_left() > 0) return;
      try {
        if (most_rows > 0) {
          rows.start(input->next_block(rows.block(), most_rows, cancellation));
        } else {
          has_element = input->next(part, cancellation);
        }
        has_ended = !has_element && rows.rows_left() == 0;
      } catch (const Error& caught) {
        if (!belongs_to_element(caught)) throw;
        error = std::current_exception();
      }
    }
    void advance() {
      if (rows.rows_left() > 0) rows.take_element(part);
      has_element = false;
      error = nullptr;
    }
  };

  bool read(Components& element, Cancellation& cancellation) override {
    if (!fill(0, cancellation)) return false;
    for (Lane& lane : lanes_) lane.advance();
    join_parts(element);
    return true;
  }
  std::int64_t read_block(Components& block, std::int64_t most,
                          Cancellation& cancellation) override {
    if (!has_blocks() || std::ranges::any_of(lanes_, &Lane::has_element))
      return Iterator::read_block(block, most, cancellation);
    if (!fill(most, cancellation)) return 0;
    for (const Lane& lane : lanes_) most = std::min(most, lane.rows.rows_left());
    for (Lane& lane : lanes_) lane.rows.take_block(lane.part, most);
    join_parts(block);
    return most;
  }
  void restart() override {
    for (Lane& lane : lanes_) {
      lane.input->rewind();
      lane.rows.start(0);
      lane.advance();
      lane.has_ended = false;
    }
    has_ended_ = false;
  }
  void transfer_own(Archive& archive) override {
    for (Lane& lane : lanes_) {
      archive(*lane.input, lane.rows, lane.has_element, lane.has_ended, lane.error);
      if (lane.has_element) archive(lane.part);
    }
    archive(has_ended_);
  }

  /// Whether every lane has an element. The first lane that has none decides the outcome.
  bool fill(std::int64_t most_rows, Cancellation& cancellation) {
    if (has_ended_) return false;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      const RandomScope::Entry branch(i);
      lanes_[i].fill(most_rows, cancellation);
    }
    const auto first =
        std::ranges::find_if(lanes_, [](const Lane& lane) { return lane.has_ended || lane.error; });
    if (first == lanes_.end()) return true;
    has_ended_ = std::ranges::any_of(lanes_, &Lane::has_ended);
    const std::exception_ptr error = first->error;
    for (Lane& lane : lanes_) lane.advance();
    if (error) std::rethrow_exception(error);
    return false;
  }

  /// Swaps, so that the consumer's last tensors can be filled again.
  void join_parts(Components& joined) {
    std::size_t count = 0;
    for (const Lane& lane : lanes_) count += lane.part.size();
    joined.resize(count);
    auto next = joined.begin();
    for (Lane& lane : lanes_) next = std::swap_ranges(lane.part.begin(), lane.part.end(), next);
  }

  std::vector<Lane> lanes_;
  bool has_ended_ = false;
};

/// The second iterator is made only when it is needed, since making one starts a shuffle's epoch.
class Concatenate final : public Forwarder {
 public:
  explicit Concatenate(const DatasetList& inputs)
      : first_(inputs[0]->iterate()), rest_(inputs[1]) {}
  bool has_blocks() const override { return (second_ ? second_ : first_)->has_blocks(); }

 private:
  std::int64_t forward(const Demand& demand) override {
    if (!second_) {
      const RandomScope::Entry branch(0);
      if (const std::int64_t rows = demand.pass_to(*first_)) return rows;
      second_ = rest_->iterate();
    }
    return demand.pass_to(*second_);
  }
  void restart() override {
    second_.reset();
    first_->rewind();
  }
  void transfer_own(Archive& archive) override {
    archive(*first_);
    if (!archive.agree(second_ != nullptr)) return;
    if (!second_) second_ = rest_->iterate();
    archive(*second_);
  }

  std::unique_ptr<Iterator> first_;
  std::shared_ptr<const Dataset> rest_;
  std::unique_ptr<Iterator> second_;
};

template <class Stage>
Dataset joined_dataset(const KernelContext& context) {
  if (context.input_count() == 0) reject("there is no dataset to read");
  DatasetList inputs;
  inputs.reserve(context.input_count());
  for (int i = 0; i < context.input_count(); ++i) inputs.push_back(dataset_of(context.input(i)));
  return {[inputs] { return std::make_unique<Stage>(inputs); }, true, inputs};
}

}  // namespace

void add_joining_kernels(Device& device) {
  add_simple_dataset(device, "ZipDataset", joined_dataset<Zip>);
  add_simple_dataset(device, "ConcatenateDataset", joined_dataset<Concatenate>);
}

}  // namespace headrace
