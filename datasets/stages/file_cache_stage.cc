#include "datasets/stages/file_cache_stage.h"

#include <filesystem>

#include "core/fail.h"
#include "datasets/forwarder.h"
#include "datasets/sources/cache_file.h"
#include "datasets/stages/cache_fill.h"

namespace headrace {
namespace {

class FileCache final : public Forwarder {
 public:
  FileCache(std::shared_ptr<const Dataset> source, std::string path, DeclaredElement declared)
      : source_(std::move(source)), path_(std::move(path)), declared_(std::move(declared)) {}
  bool has_blocks() const override { return !fill_ || fill_->has_blocks(); }

 private:
  std::int64_t forward(const Demand& demand) override {
    if (!std::exchange(has_begun_, true) && !std::filesystem::exists(path_)) {
      has_ended_ = true;  // if the file cannot be made
      writer_.emplace(path_);
      fill_.emplace(*source_);
      has_ended_ = false;
    }
    const std::int64_t rows = fill_ ? record(*fill_, demand) : replay(demand);
    given_ += rows;
    return rows;
  }
  void restart() override {
    fill_.reset();
    given_ = 0;
    writer_.reset();
    reader_.reset();
    rows_.start(0);
    has_begun_ = has_ended_ = false;
  }

  /// The file may or may not be there in loading, so the elements are counted and read again.
  void transfer_own(Archive& archive) override {
    const bool may_vary = source_->facts().may_vary;
    if (fill_ && !archive.is_saving()) archive(*fill_);
    if (fill_ && archive.is_saving() && may_vary)
      fail(ErrorCode::kUnimplemented, "the unfinished file could not be written again");
    const std::int64_t given = archive.agree(given_);
    if (!archive.is_loading()) return;
    if (given > 0 && may_vary && !std::filesystem::exists(path_))
      fail(ErrorCode::kNotFound, "the state is of a pipeline that read the cache '{}'", path_);
    while (given_ < given) pass_over(given - given_, *archive.cancellation);
  }

  std::int64_t record(CacheFill& fill, const Demand& demand) {
    const std::int64_t rows = fill.pass(demand);
    if (!writer_) return rows;
    try {
      Components block = demand.result;
      if (rows > 0 && !demand.is_for_block()) make_block_of_one(block);
      if (rows > 0) writer_->add_block(block);
      if (!fill.is_finished()) return rows;
      writer_->publish();
    } catch (...) {
      writer_.reset();  // or the cache would lack these elements
      throw;
    }
    writer_.reset();
    return rows;
  }

  std::int64_t replay(const Demand& demand) {
    if (rows_.rows_left() == 0 && !has_ended_) {
      try {
        if (!reader_) reader_.emplace(path_, demand.cancellation);
        const std::int64_t rows = reader_->read_block(rows_.block(), demand.cancellation);
        has_ended_ = rows == 0;
        if (!has_ended_) check_types(rows_.block());
        rows_.start(rows);
      } catch (const Error& error) {
        has_ended_ = belongs_to_element(error);
        rethrow_in(path_);
      }
    }
    return has_ended_ ? 0 : demand.pass_to(rows_);
  }

  void check_types(const Components& block) const {
    Components row;
    for (const Tensor& part : block)
      row.push_back(Tensor::view(part.dtype(), Shape(std::span(part.shape()).subspan(1)), nullptr));
    try {
      declared_.check(row);
    } catch (...) {
      rethrow_in("it was filled by another pipeline");
    }
  }

  std::shared_ptr<const Dataset> source_;
  std::string path_;
  DeclaredElement declared_;
  bool has_begun_ = false;
  bool has_ended_ = false;
  std::int64_t given_ = 0;
  std::optional<CacheFill> fill_;  // while recording
  std::optional<CacheFileWriter> writer_;
  std::optional<CacheFileReader> reader_;
  BlockCursor rows_;
};

}  // namespace

Dataset file_cache_of(const std::shared_ptr<const Dataset>& input, const std::string& name,
                      const DeclaredElement& declared) {
  check_file_name(name);
  return {[input, path = name + std::string(kCacheFileSuffix), declared] {
            return std::make_unique<FileCache>(input, path, declared);
          },
          true, std::span(&input, 1)};
}

}  // namespace headrace
