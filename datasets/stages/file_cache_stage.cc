#include "datasets/stages/file_cache_stage.h"

#include <filesystem>

#include "core/fail.h"
#include "datasets/forwarder.h"
#include "datasets/sources/cache_file.h"

namespace headrace {
namespace {

class FileCache final : public Forwarder {
 public:
  FileCache(std::shared_ptr<const Dataset> source, std::string path, DeclaredElement declared)
      : source_(std::move(source)), path_(std::move(path)), declared_(std::move(declared)) {}
  bool has_blocks() const override { return !input_ || input_->has_blocks(); }

 private:
  std::int64_t forward(const Demand& demand) override {
    if (!std::exchange(has_begun_, true) && !std::filesystem::exists(path_)) {
      has_ended_ = true;  // if the file cannot be made
      writer_.emplace(path_);
      input_ = source_->iterate();
      unseen_ = source_->facts().cardinality.value_or(kNoLimit);
      has_ended_ = false;
    }
    return input_ ? record(demand) : replay(demand);
  }
  void restart() override {
    input_.reset();
    writer_.reset();
    reader_.reset();
    rows_.start(0);
    has_begun_ = has_ended_ = false;
  }

  std::int64_t record(const Demand& demand) {
    // A block may be read early, and that must not be what finishes the cache.
    const std::int64_t rows = demand.pass_to(*input_, std::max<std::int64_t>(unseen_ - 1, 1));
    if (!writer_) return rows;
    try {
      Components block = demand.result;
      if (rows > 0 && !demand.is_for_block()) make_block_of_one(block);
      if (rows > 0) writer_->add_block(block);
      unseen_ -= rows;
      if (rows > 0 && unseen_ > 0) return rows;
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
  std::unique_ptr<Iterator> input_;  // while recording
  std::optional<CacheFileWriter> writer_;
  std::int64_t unseen_ = 0;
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
