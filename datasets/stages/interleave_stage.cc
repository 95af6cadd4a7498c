#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "datasets/read_ahead.h"
#include "datasets/stages/inner_iterator.h"
#include "ops/runtime/pipeline_settings.h"
#include "ops/runtime/random_scope.h"
#include "ops/runtime/resources.h"

// The stages whose function makes a dataset of each element.
namespace headrace {
namespace {

constexpr std::int64_t kOpeningNs = 1'000;

/// The function may return the very dataset that is the stage's input, as another reader of it.
bool next_outer(Iterator& input, Components& element, Cancellation& cancellation) {
  const RandomScope::Entry branch(0);
  return input.next(element, cancellation);
}

/// Gives the iterators that an interleave takes turns with.
class InnerIterators {
 public:
  virtual ~InnerIterators() = default;
  /// Null at the end.
  virtual std::unique_ptr<Iterator> next(Cancellation& cancellation) = 0;
  /// Says that `count` more would be opened before any of the others ends.
  virtual void expect(std::int64_t /*count*/, Cancellation& /*cancellation*/) {}
  /// One for a state to be loaded into.
  virtual std::unique_ptr<Iterator> blank() = 0;
  virtual void rewind() = 0;
  virtual void transfer(Archive& archive) = 0;

  /// `inner` may be null.
  void transfer_inner(Archive& archive, std::unique_ptr<Iterator>& inner) {
    if (!archive.agree(inner != nullptr)) return;
    if (!inner) inner = blank();
    archive(*inner);
  }

  StageTotals* stage = nullptr;  // to which work on other threads is counted
};

class SerialInners final : public InnerIterators {
 public:
  SerialInners(std::unique_ptr<Iterator> input, std::shared_ptr<const DatasetMaker> maker)
      : input_(std::move(input)), maker_(std::move(maker)), call_(maker_->closure) {}

  std::unique_ptr<Iterator> next(Cancellation& cancellation) override {
    if (cancelled_) return std::move(cancelled_);
    Outcome arguments;
    if (!next_outer(*input_, arguments.element, cancellation)) return nullptr;
    auto inner = std::make_unique<InnerIterator>(maker_, std::move(arguments));
    try {
      inner->open(call_, cancellation);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kCancelled) cancelled_ = std::move(inner);
      throw;
    }
    return inner;
  }
  std::unique_ptr<Iterator> blank() override {
    return std::make_unique<InnerIterator>(maker_, Outcome());
  }
  void rewind() override {
    input_->rewind();
    cancelled_.reset();
  }
  void transfer(Archive& archive) override {
    transfer_inner(archive, cancelled_);
    archive(*input_);
  }

 private:
  std::unique_ptr<Iterator> input_;
  std::shared_ptr<const DatasetMaker> maker_;
  ClosureCall call_;
  std::unique_ptr<Iterator> cancelled_;  // which is still to be opened
};

/// Each iterator reads ahead on a thread of its own.
class ParallelInners final : public InnerIterators {
 public:
  ParallelInners(std::unique_ptr<Iterator> input, std::shared_ptr<const DatasetMaker> maker,
                 ReadAheadSettings settings)
      : input_(std::move(input)), maker_(std::move(maker)), settings_(std::move(settings)) {}

  std::unique_ptr<Iterator> next(Cancellation& cancellation) override {
    if (early_.empty() && !open(cancellation)) return nullptr;
    std::unique_ptr<Iterator> inner = std::move(early_.front());
    early_.pop_front();
    return inner;
  }
  void expect(std::int64_t count, Cancellation& cancellation) override {
    if (!settings_.is_worth_threads()) return;
    while (std::ssize(early_) < count && open(cancellation)) early_.back()->start();
  }
  void rewind() override {
    early_.clear();
    input_->rewind();
  }
  std::unique_ptr<Iterator> blank() override { return reader_of({}); }
  void transfer(Archive& archive) override {
    const std::size_t count = archive.agree_on_count(early_.size());
    while (early_.size() < count) early_.push_back(reader_of({}));
    for (const std::unique_ptr<ReadAhead>& inner : early_) archive(*inner);
    archive(*input_);
  }

 private:
  bool open(Cancellation& cancellation) {
    Outcome arguments;
    try {
      if (!next_outer(*input_, arguments.element, cancellation)) return false;
    } catch (const Error& caught) {
      if (!belongs_to_element(caught)) throw;
      arguments = {{}, std::current_exception()};
    }
    early_.push_back(reader_of(std::move(arguments)));
    return true;
  }
  std::unique_ptr<ReadAhead> reader_of(Outcome arguments) const {
    return std::make_unique<ReadAhead>(
        std::make_unique<InnerIterator>(maker_, std::move(arguments), stage), settings_);
  }

  std::unique_ptr<Iterator> input_;
  std::shared_ptr<const DatasetMaker> maker_;
  ReadAheadSettings settings_;
  std::deque<std::unique_ptr<ReadAhead>> early_;
};

struct InterleaveCycle {
  std::int64_t length;
  std::int64_t block_length;
  bool errors_take_turns;  // as they do in TensorFlow's parallel forms
};

/// Takes `block_length` elements from each of `length` iterators in turn. One that ends gives up
/// its turn, and is replaced when that comes round again. A flat map is a cycle of one.
class Interleave final : public Forwarder {
 public:
  Interleave(std::unique_ptr<InnerIterators> inners, const InterleaveCycle& cycle)
      : inners_(std::move(inners)), cycle_(cycle) {}
  bool has_blocks() const override {
    constexpr std::int64_t kLongBlock = 4;
    return cycle_.length == 1 || cycle_.block_length >= kLongBlock;
  }

 private:
  std::int64_t forward(const Demand& demand) override {
    inners_->stage = totals();
    while (find_open(demand.cancellation)) {
      if (const std::int64_t rows = take_turn(demand)) return rows;
      places_[turn_].reset();
      --open_count_;
      end_turn();
      demand.cancellation.check(kOpeningNs);
    }
    return 0;
  }
  void restart() override {
    places_.clear();
    inners_->rewind();
    turn_ = taken_ = open_count_ = 0;
    has_input_ended_ = false;
  }
  void transfer_own(Archive& archive) override {
    archive(turn_, taken_, open_count_, has_input_ended_, *inners_);
    places_.resize(archive.agree_on_count(places_.size()));
    for (std::unique_ptr<Iterator>& place : places_) inners_->transfer_inner(archive, place);
  }

  /// Moves the turn to a place with an iterator, if any is left.
  bool find_open(Cancellation& cancellation) {
    for (;;) {
      if (turn_ == std::ssize(places_)) {
        if (has_input_ended_ || turn_ == cycle_.length) {
          turn_ = 0;
        } else {
          places_.emplace_back();
        }
      }
      if (places_.empty()) return false;
      if (!has_input_ended_ && open_count_ < cycle_.length)
        inners_->expect(cycle_.length - open_count_, cancellation);
      if (places_[turn_]) return true;
      if (!has_input_ended_) places_[turn_] = inners_->next(cancellation);
      if (places_[turn_]) {
        ++open_count_;
        return true;
      }
      has_input_ended_ = true;
      places_.erase(places_.begin() + turn_);
    }
  }

  std::int64_t take_turn(const Demand& demand) {
    const bool is_alone = cycle_.length == 1 || (has_input_ended_ && open_count_ == 1);
    if (is_alone) return demand.pass_to(*places_[turn_]);
    try {
      const std::int64_t rows = demand.pass_to(*places_[turn_], cycle_.block_length - taken_);
      count(rows);
      return rows;
    } catch (const Error& error) {
      if (cycle_.errors_take_turns && belongs_to_element(error)) count(1);
      throw;
    }
  }
  void count(std::int64_t rows) {
    taken_ += rows;
    if (taken_ == cycle_.block_length) end_turn();
  }
  void end_turn() {
    taken_ = 0;
    ++turn_;
  }

  std::unique_ptr<InnerIterators> inners_;
  InterleaveCycle cycle_;
  std::vector<std::unique_ptr<Iterator>> places_;
  std::int64_t turn_ = 0;
  std::int64_t taken_ = 0;  // in this turn
  std::int64_t open_count_ = 0;
  bool has_input_ended_ = false;
};

/// The integers that follow an interleave's captures. Each version of the op has its own.
class InterleaveInputs {
 public:
  explicit InterleaveInputs(const Node& node) : args_(&node.def->inputs) {}

  int capture_count(const KernelContext& context) const {
    return context.input_count() + 1 - static_cast<int>(args_->size());
  }
  /// `otherwise` if this version has no such input.
  std::int64_t get(const KernelContext& context, std::string_view name,
                   std::int64_t otherwise) const {
    const auto from_end =
        static_cast<int>(args_->end() - std::ranges::find(*args_, name, &ArgDef::name));
    if (from_end == 0) return otherwise;
    return context.input(context.input_count() - from_end).item<std::int64_t>();
  }

 private:
  const std::vector<ArgDef>* args_;
};

/// TensorFlow's choice for AUTOTUNE, on which the order of the elements depends.
std::int64_t autotuned_cycle_length(bool is_parallel, std::int64_t calls, std::int64_t cores) {
  if (!is_parallel) return cores;
  return calls == kAutotune ? (cores + 2) / 3 : std::min(calls, cores);
}

DatasetKernel make_interleave(const KernelSetup& setup) {
  return [unbound = DatasetMaker(setup, setup.node.attr<FunctionRef>("f")),
          inputs = InterleaveInputs(setup.node),
          is_parallel = setup.node.op.find("Parallel") != std::string::npos,
          cores = setup.resources.only<PipelineSettings>()->cores,
          cost = std::make_shared<ElementCost>()](const KernelContext& context) -> Dataset {
    const auto tunable = [&](std::string_view name, std::int64_t otherwise) {
      return positive_or_autotune(inputs.get(context, name, otherwise), name);
    };
    const std::int64_t calls = tunable("num_parallel_calls", kAutotune);
    InterleaveCycle cycle{tunable("cycle_length", 1), inputs.get(context, "block_length", 1),
                          is_parallel};
    if (cycle.length == kAutotune) cycle.length = autotuned_cycle_length(is_parallel, calls, cores);
    if (cycle.block_length <= 0)
      reject("block_length must be positive, not {}", cycle.block_length);
    const std::shared_ptr<const Dataset> input = dataset_of(context.input(0));
    const auto maker = unbound.capturing(owned_inputs(context, 1, inputs.capture_count(context)));
    const Closure& closure = maker->closure;

    constexpr std::int64_t kLongestThreadedCycle = 256;
    // Inner iterators that overtook each other would swap their random numbers.
    const bool has_threads = cycle.length <= kLongestThreadedCycle &&
                             !closure.function->draws_in_order() &&
                             std::ranges::none_of(closure.captures, is_random_dataset);
    const ReadAheadSettings settings{tunable("buffer_output_elements", kAutotune),
                                     has_threads ? 1 : 0, cost};
    const auto make_inners = [=]() -> std::unique_ptr<InnerIterators> {
      if (!is_parallel) return std::make_unique<SerialInners>(input->iterate(), maker);
      ReadAheadSettings own = settings;
      if (calls != kAutotune && calls < cycle.length)
        own.permits = std::make_shared<WorkPermits>(calls);
      return std::make_unique<ParallelInners>(input->iterate(), maker, own);
    };
    return {[=] { return std::make_unique<Interleave>(make_inners(), cycle); }, false,
            std::span(&input, 1)};
  };
}

}  // namespace

void add_interleave_kernels(Device& device) {
  for (const char* op : {"FlatMapDataset", "InterleaveDataset", "ParallelInterleaveDataset",
                         "ExperimentalParallelInterleaveDataset",
                         "LegacyParallelInterleaveDatasetV2", "ParallelInterleaveDatasetV2",
                         "ParallelInterleaveDatasetV3", "ParallelInterleaveDatasetV4"}) {
    add_dataset(device, op, make_interleave);
  }
}

}  // namespace headrace
