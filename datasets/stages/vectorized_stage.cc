#include <chrono>

#include <headrace/stages.h>

#include "datasets/element_step.h"
#include "datasets/kernels.h"

// A map or filter that works on blocks. Nothing of a block is handed out unless all of it went
// well; otherwise its elements go through the ordinary function one by one, as they are asked for.
// So an error has the place and the words that it would have had.
namespace headrace {
namespace {

/// How many elements to take at once. It starts small, for the consumer that wants only a few.
class BlockPace {
 public:
  using Clock = std::chrono::steady_clock;

  std::int64_t rows() const { return rows_; }
  /// Counts one element, and says whether it should go alone.
  bool takes_single() {
    if (singles_ == 0) return false;
    --singles_;
    return true;
  }

  void succeeded(std::int64_t rows, std::int64_t bytes, Clock::duration time) {
    const std::int64_t fitting = kMostBlockBytes / (1 + bytes / rows);
    if (fitting < kLeastRows) return back_off();  // elements this large gain nothing
    // Time also stands for the memory of values inside the function, which is not seen here.
    const std::int64_t most = time < kLongestBlock ? std::max(rows_, kGrowth * rows) : rows_ / 2;
    rows_ = std::clamp(std::min(most, fitting), kLeastRows, kMostRows);
    penalty_ /= 2;
  }

  /// A function that keeps failing on blocks is tried on them ever more seldom.
  void back_off() {
    rows_ = std::max(kLeastRows, rows_ / kGrowth);
    singles_ = penalty_;
    penalty_ = std::min(kMostRows, 2 * penalty_ + kLeastRows);
  }

 private:
  static constexpr std::int64_t kLeastRows = 8;
  static constexpr std::int64_t kMostRows = 4096;
  static constexpr std::int64_t kGrowth = 4;
  static constexpr std::chrono::milliseconds kLongestBlock{2};

  std::int64_t rows_ = kLeastRows;
  std::int64_t singles_ = 0;
  std::int64_t penalty_ = 0;
};

class Vectorized final : public Iterator {
 public:
  Vectorized(std::unique_ptr<Iterator> input, StepKind kind, Closure on_element, Closure on_block,
             DeclaredElement declared)
      : input_(std::move(input)),
        step_(kind, std::move(on_element), std::move(declared)),
        on_block_(std::move(on_block)) {}
  bool has_blocks() const override { return true; }

 private:
  enum class Ready : std::uint8_t { kNothing, kElement, kBlock };

  bool read(Components& element, Cancellation& cancellation) override {
    const Ready ready = advance(element, 1, cancellation);
    if (ready == Ready::kBlock) finished_.take_element(element);
    return ready != Ready::kNothing;
  }

  std::int64_t read_block(Components& block, std::int64_t most,
                          Cancellation& cancellation) override {
    const Ready ready = advance(block, most, cancellation);
    if (ready == Ready::kBlock) return finished_.give_block(block, most);
    if (ready == Ready::kNothing) return 0;
    make_block_of_one(block);
    return 1;
  }

  void restart() override {
    input_->rewind();
    finished_.start(0);
    unfinished_.start(0);
  }
  void transfer_own(Archive& archive) override { archive(*input_, finished_, unfinished_); }

  /// Works until there is a finished block, or has written one element.
  Ready advance(Components& element, std::int64_t wanted, Cancellation& cancellation) {
    while (finished_.rows_left() == 0) {
      cancellation.check(kElementNs);
      if (unfinished_.rows_left() > 0) {
        unfinished_.take_element(arguments_);
      } else if (pace_.takes_single()) {
        if (!input_->next(arguments_, cancellation)) return Ready::kNothing;
      } else {
        if (!start_block(wanted, cancellation)) return Ready::kNothing;
        continue;
      }
      if (step_.apply(arguments_, element, cancellation)) return Ready::kElement;
    }
    return Ready::kBlock;
  }

  bool start_block(std::int64_t wanted, Cancellation& cancellation) {
    // From this size on, a call of its own for each batch costs less than cutting a larger block.
    constexpr std::int64_t kLeastWholeBatch = 128;
    const bool fills_batch = step_.kind() == StepKind::kMap && wanted >= kLeastWholeBatch;
    finished_.block().clear();  // it may share the memory that the input is about to reuse
    const std::int64_t rows = input_->next_block(
        unfinished_.block(), fills_batch ? std::min(wanted, pace_.rows()) : pace_.rows(),
        cancellation);
    unfinished_.start(rows);
    if (rows < 2) return rows > 0;
    cancellation.check(kElementNs * rows);
    try {
      finish_block(rows, cancellation);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kCancelled) throw;
      pace_.back_off();
    }
    return true;
  }

  void finish_block(std::int64_t rows, Cancellation& cancellation) {
    const auto start = BlockPace::Clock::now();
    const Components& input = unfinished_.block();
    Components& output = finished_.block();
    on_block_.map(input, output, cancellation);
    on_block_.release_results();
    check_rows(output, rows);
    const std::int64_t bytes = std::max(bytes_held(input), bytes_held(output));
    std::int64_t kept = rows;
    if (step_.kind() != StepKind::kMap) {
      if (output.empty()) throw Error(ErrorCode::kInvalidArgument, "a block has no mask");
      const Tensor mask = std::move(output.back());
      output.pop_back();
      if (step_.kind() == StepKind::kFilter) output = input;
      kept = keep_rows(output, mask.reshaped({rows}).values<bool>());
    }
    finished_.start(kept);
    unfinished_.start(0);
    pace_.succeeded(rows, bytes, BlockPace::Clock::now() - start);
  }

  static void check_rows(const Components& block, std::int64_t rows) {
    for (const Tensor& component : block) {
      if (component.rank() == 0 || component.shape()[0] != rows)
        throw Error(ErrorCode::kInvalidArgument, "a block has changed its length");
    }
  }

  std::unique_ptr<Iterator> input_;
  ElementStep step_;
  ClosureCall on_block_;
  BlockPace pace_;
  BlockCursor unfinished_;  // of the input
  BlockCursor finished_;
  Components arguments_;
};

DatasetKernel make_vectorized(const KernelSetup& setup) {
  const Node& node = setup.node;
  return [kind = step_kind(node.attr<std::string>("stage")),
          on_element = setup.functions.prepare(node.attr<FunctionRef>("f")),
          on_block = setup.functions.prepare(node.attr<FunctionRef>("block_f")),
          declared = DeclaredElement(node)](const KernelContext& context) {
    const Components captures = owned_inputs(context, 1, context.input_count() - 1);
    return make_stage<Vectorized>(context, kind == StepKind::kMap, kind,
                                  Closure{on_element, captures}, Closure{on_block, captures},
                                  declared);
  };
}

}  // namespace

void add_vectorized_kernel(Device& device) { add_dataset(device, kVectorizedOp, make_vectorized); }

}  // namespace headrace
