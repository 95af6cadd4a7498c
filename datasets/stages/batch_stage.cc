#include "datasets/stages/batch_stage.h"

#include <optional>

#include <headrace/stages.h>

#include "core/fail.h"
#include "datasets/closure.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"

namespace headrace {
namespace {

struct BatchRule {
  /// From the size in this input, and the drop_remainder that may follow it.
  BatchRule(const KernelContext& context, int input, std::string node)
      : BatchRule(context.input(input).item<std::int64_t>(),
                  input + 1 < context.input_count() && context.input(input + 1).item<bool>(),
                  std::move(node)) {}
  BatchRule(std::int64_t size, bool drops_remainder, std::string node)
      : size(size), drops_remainder(drops_remainder), label(std::move(node)) {
    if (size <= 0) reject("the batch size must be positive, not {}", size);
  }

  std::int64_t size;
  bool drops_remainder;
  std::string label;
};

/// With a function, batches its results, which go from the function straight into their rows.
class Batch final : public Iterator {
 public:
  Batch(std::unique_ptr<Iterator> input, BatchRule rule, const std::optional<Closure>& function)
      : input_(std::move(input)),
        rule_(std::move(rule)),
        call_(function),
        reads_blocks_(!function && input_->has_blocks()) {}

 private:
  bool read(Components& batch, Cancellation& cancellation) override {
    BlockBuilder builder(batch, rule_.size);
    std::int64_t rows = 0;
    bool fits = true;  // a mismatch is raised once the batch has been read, as TensorFlow does
    while (rows < rule_.size && !has_ended_) {
      const std::int64_t more = reads_blocks_
                                    ? input_->next_block(part_, rule_.size - rows, cancellation)
                                    : std::int64_t{input_->next(part_, cancellation)};
      if (more == 0) break;
      if (reads_blocks_ && more == rule_.size) return adopt_block(batch);
      if (call_) {
        const auto results = mapped(cancellation);
        if (has_ended_) break;
        fits = fits && builder.add_results(results);
      } else if (fits) {
        fits = reads_blocks_ ? builder.add_block(part_, more) : builder.add_element(part_);
      }
      rows += more;
      cancellation.check(kElementNs * more);
    }
    if (rows == 0 || (rows < rule_.size && rule_.drops_remainder)) return false;
    if (!fits) reject("{}: cannot batch {}", rule_.label, builder.mismatch());
    builder.finish();
    return true;
  }
  void restart() override {
    input_->rewind();
    has_ended_ = false;
  }
  void transfer_own(Archive& archive) override { archive(*input_, has_ended_); }

  std::span<const Tensor* const> mapped(Cancellation& cancellation) try {
    return call_.value()(part_, cancellation);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfRange) throw;
    has_ended_ = true;
    return {};
  }

  bool adopt_block(Components& batch) {
    batch.resize(part_.size());
    for (std::size_t i = 0; i < batch.size(); ++i) batch[i] = std::exchange(part_[i], {}).owned();
    return true;
  }

  std::unique_ptr<Iterator> input_;
  BatchRule rule_;
  std::optional<ClosureCall> call_;
  bool reads_blocks_;
  bool has_ended_ = false;  // by the function
  Components part_;
};

DatasetKernel make_batch(const KernelSetup& setup) {
  return [label = setup.node.describe()](const KernelContext& context) {
    return make_stage<Batch>(context, true, BatchRule(context, 1, label), std::nullopt);
  };
}

DatasetKernel make_map_batch(const KernelSetup& setup) {
  return [closure = mapping_closure(setup),
          label = setup.node.describe()](const KernelContext& context) {
    const int size_input = context.input_count() - 2;
    return make_stage<Batch>(context, closure.function->is_pure(),
                             BatchRule(context, size_input, label),
                             closure.capturing(owned_inputs(context, 1, size_input - 1)));
  };
}

}  // namespace

Dataset batch_of(const std::shared_ptr<const Dataset>& input, std::int64_t size,
                 bool drops_remainder, std::string label) {
  const BatchRule rule(size, drops_remainder, std::move(label));
  return {[=] { return std::make_unique<Batch>(input->iterate(), rule, std::nullopt); }, true,
          std::span(&input, 1)};
}

void add_batch_kernels(Device& device) {
  for (const char* op : {"BatchDataset", "BatchDatasetV2"}) add_dataset(device, op, make_batch);
  add_dataset(device, kMapBatchOp, make_map_batch);
}

}  // namespace headrace
