#include <optional>

#include "datasets/dataset.h"
#include "datasets/forwarder.h"
#include "datasets/kernels.h"
#include "datasets/stages/cache_fill.h"
#include "datasets/stages/file_cache_stage.h"
#include "datasets/stages/stage_history.h"

namespace headrace {
namespace {

/// Packs small elements of one shape together, and keeps large ones without a copy.
class CacheWriter {
 public:
  void add_element(const Components& element) {
    constexpr std::int64_t kLargeBytes = 4 << 10;
    if (has_room(1) && builder_->add_element(element)) return;
    const std::int64_t bytes = bytes_held(element);
    if (bytes < kLargeBytes) {
      open(1, bytes);
      builder_->add_element(element);
      return;
    }
    close();
    make_block_of_one(blocks_.emplace_back(element));
  }
  void add_block(const Components& block, std::int64_t rows) {
    if (has_room(rows) && builder_->add_block(block, rows)) return;
    open(rows, bytes_held(block) / rows);
    builder_->add_block(block, rows);
  }
  CachedBlocks finish() {
    close();
    return std::exchange(blocks_, {});
  }
  void transfer(Archive& archive) {
    if (archive.is_saving()) close();
    archive(blocks_);
  }

 private:
  bool has_room(std::int64_t rows) const { return builder_ && builder_->rows() + rows <= room_; }

  /// Blocks double in size while the shape lasts, so that ragged elements waste little.
  void open(std::int64_t rows, std::int64_t row_bytes) {
    room_ = std::max(rows, std::min(2 * close(), kMostBlockBytes / (1 + row_bytes)));
    builder_.emplace(open_, room_);
  }
  std::int64_t close() {
    if (!builder_) return 0;
    const std::int64_t rows = builder_->finish();
    builder_.reset();
    blocks_.push_back(std::exchange(open_, {}));
    return rows;
  }

  CachedBlocks blocks_;
  Components open_;
  std::optional<BlockBuilder> builder_;
  std::int64_t room_ = 0;
};

/// Errors pass through the first epoch, and are not kept. An unfinished epoch is forgotten.
class Cache final : public Forwarder {
 public:
  Cache(std::shared_ptr<const Dataset> source, std::shared_ptr<StageHistory> cache)
      : source_(std::move(source)), cache_(std::move(cache)) {
    Cache::restart();
  }
  bool has_blocks() const override { return !fill_ || fill_->has_blocks(); }

 private:
  std::int64_t forward(const Demand& demand) override try {
    const std::int64_t rows = fill_ ? record(*fill_, demand) : replay(demand);
    given_ += rows;
    return rows;
  } catch (const Error& error) {
    if (belongs_to_element(error)) ++given_;
    throw;
  }
  void restart() override { start(cache_->blocks()); }

  /// An input that is sure to give the same elements is read again, which keeps a state small.
  void transfer_own(Archive& archive) override {
    const bool is_recording = archive.agree(fill_.has_value());
    const std::int64_t given = archive.agree(given_);
    const bool saves_input = is_recording && source_->facts().may_vary;
    if (archive.is_loading()) {
      start(is_recording ? nullptr : filled(*archive.cancellation));
      if (!saves_input) pass_over(given, *archive.cancellation);
    }
    if (fill_ && (saves_input || (!archive.is_saving() && !archive.is_loading())))
      archive(*fill_, writer_);
  }

  /// Records if `blocks` is null.
  void start(std::shared_ptr<const CachedBlocks> blocks) {
    writer_.finish();
    given_ = 0;
    next_block_ = 0;
    rows_.start(0);
    blocks_ = std::move(blocks);
    fill_.reset();
    if (!blocks_) fill_.emplace(*source_);
  }

  std::shared_ptr<const CachedBlocks> filled(Cancellation& cancellation) {
    if (!cache_->blocks()) start(nullptr);
    for (Components dropped; !cache_->blocks(); cancellation.check(kElementNs)) {
      try {
        forward({dropped, has_blocks() ? kMostBlockBytes : 0, cancellation});
      } catch (const Error& error) {
        if (!belongs_to_element(error)) throw;
      }
    }
    return cache_->blocks();
  }

  std::int64_t record(CacheFill& fill, const Demand& demand) {
    if (fill.is_finished()) return fill.pass(demand);
    const std::int64_t rows = fill.pass(demand);
    if (rows > 0 && demand.is_for_block()) writer_.add_block(demand.result, rows);
    if (rows > 0 && !demand.is_for_block()) writer_.add_element(demand.result);
    if (fill.is_finished()) cache_->complete(writer_.finish());
    return rows;
  }

  std::int64_t replay(const Demand& demand) {
    if (rows_.rows_left() > 0) return demand.pass_to(rows_);
    if (next_block_ == blocks_->size()) return 0;
    const Components& block = (*blocks_)[next_block_++];
    const std::int64_t rows = block.empty() ? 1 : block[0].shape()[0];
    if (rows > 1 || demand.is_for_block()) {
      rows_.block() = block;
      rows_.start(rows);
      return demand.pass_to(rows_);
    }
    demand.result = block;
    for (Tensor& part : demand.result)
      part = part.reshaped(Shape(std::span(part.shape()).subspan(1)));
    return 1;
  }

  std::shared_ptr<const Dataset> source_;
  std::shared_ptr<StageHistory> cache_;
  std::int64_t given_ = 0;         // elements and errors of this epoch
  std::optional<CacheFill> fill_;  // while recording
  CacheWriter writer_;
  std::shared_ptr<const CachedBlocks> blocks_;  // while replaying
  std::size_t next_block_ = 0;
  BlockCursor rows_;
};

DatasetKernel make_cache(const KernelSetup& setup) {
  return [kept = StageHistory::kept_for(setup),
          declared = DeclaredElement(setup.node)](const KernelContext& context) -> Dataset {
    const auto& file = context.input(1).item<std::string>();
    const std::shared_ptr<const Dataset> input = dataset_of(context.input(0));
    if (!file.empty()) return file_cache_of(input, file, declared);
    const auto cache = kept ? kept : std::make_shared<StageHistory>();
    Dataset cached([=] { return std::make_unique<Cache>(input, cache); }, true,
                   std::span(&input, 1));
    cached.history = cache;
    return cached;
  };
}

}  // namespace

void add_cache_kernels(Device& device) {
  for (const char* op : {"CacheDataset", "CacheDatasetV2"}) add_dataset(device, op, make_cache);
  // The cache belongs to the dataset, so these handles hold nothing.
  device.add_simple("DummyMemoryCache", [](KernelContext& context) {
    context.set_output(0, Tensor(DType::kResource, {}));
  });
  device.add_simple("AnonymousMemoryCache", [](KernelContext& context) {
    context.set_output(0, Tensor(DType::kResource, {}));
    context.set_output(1, Tensor(DType::kVariant, {}));
  });
  device.add_simple("DeleteMemoryCache", [](KernelContext& /*context*/) {});
}

}  // namespace headrace
